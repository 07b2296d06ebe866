import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.ProtoUtils;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import linalgd.v1.AttributeValue;
import linalgd.v1.DType;
import linalgd.v1.Encoding;
import linalgd.v1.Error; // By name, or it would be ambiguous with java.lang.Error.
import linalgd.v1.Input;
import linalgd.v1.Job;
import linalgd.v1.LinalgGrpc;
import linalgd.v1.Result;
import linalgd.v1.Status;
import linalgd.v1.Step;
import linalgd.v1.Tensor;

/**
 * Uploads a lower triangular matrix to linalgd, and solves against it for each line of standard
 * input. docs/languages.md says how to build it.
 */
public final class Solve {
  private static final Metadata.Key<Status> STATUS_DETAILS =
      Metadata.Key.of(
          "grpc-status-details-bin", ProtoUtils.metadataMarshaller(Status.getDefaultInstance()));

  private final LinalgGrpc.LinalgBlockingStub stub;
  private final Tensor matrix; // The server's copy is only a cache.
  private final String id;

  Solve(ManagedChannel channel, Tensor matrix) {
    this.stub = LinalgGrpc.newBlockingStub(channel);
    this.matrix = matrix;
    Job.Builder upload = Job.newBuilder().addInputs(inline("a", matrix)).addKeeps("a");
    this.id = execute(upload).getKept(0).getId();
  }

  List<Double> solve(List<Double> b) {
    Job.Builder job =
        Job.newBuilder()
            .addInputs(Input.newBuilder().setName("a").setId(id))
            .addInputs(inline("b", tensor(b).addShape(b.size()).build()))
            .addSteps(
                Step.newBuilder()
                    .setOp("solve_triangular")
                    .addInputs("a")
                    .addInputs("b")
                    .addOutputs("x")
                    .putAttributes("lower", AttributeValue.newBuilder().setFlag(true).build()))
            .addReturns("x")
            .setEncoding(Encoding.ENCODING_LIST);
    Result result;
    try {
      result = execute(job);
    } catch (StatusRuntimeException failure) {
      if (!detail(failure).getReason().equals("TENSOR_MISSING")) {
        throw failure;
      }
      // In the same job, because a separate upload may reach another replica.
      result = execute(job.setInputs(0, inline("a", matrix)).addKeeps("a"));
    }
    return result.getTensors(0).getFloatsList();
  }

  /** Waits for a server that is restarting, until the deadline. */
  private Result execute(Job.Builder job) {
    return stub.withWaitForReady().withDeadlineAfter(10, TimeUnit.SECONDS).execute(job.build());
  }

  /** The server's account of a failure. One that did not come from the server is thrown again. */
  static Error detail(StatusRuntimeException failure) {
    Metadata trailers = failure.getTrailers();
    if (trailers != null && trailers.containsKey(STATUS_DETAILS)) {
      for (Any item : trailers.get(STATUS_DETAILS).getDetailsList()) {
        try {
          return item.unpack(Error.class);
        } catch (InvalidProtocolBufferException other) {
          failure.addSuppressed(other);
        }
      }
    }
    throw failure;
  }

  static Tensor.Builder tensor(List<Double> elements) {
    return Tensor.newBuilder().setDtype(DType.DTYPE_FLOAT64).addAllFloats(elements);
  }

  static Input inline(String name, Tensor tensor) {
    return Input.newBuilder().setName(name).setTensor(tensor).build();
  }

  static List<Double> parse(String line) {
    return Arrays.stream(line.split(",", -1)).map(Double::valueOf).toList();
  }

  static Tensor readMatrix(Path path) throws IOException {
    List<List<Double>> rows = Files.readAllLines(path).stream().map(Solve::parse).toList();
    if (rows.stream().anyMatch(row -> row.size() != rows.size())) {
      throw new IOException(path + " is not square");
    }
    List<Double> elements = rows.stream().flatMap(List::stream).toList();
    return tensor(elements).addShape(rows.size()).addShape(rows.size()).build();
  }

  public static void main(String[] args) throws IOException {
    if (args.length != 2) {
      System.err.println("usage: Solve HOST:PORT MATRIX.csv");
      System.exit(1);
    }
    ManagedChannel channel = ManagedChannelBuilder.forTarget(args[0]).usePlaintext().build();
    try (BufferedReader lines = new BufferedReader(new InputStreamReader(System.in))) {
      Solve a = new Solve(channel, readMatrix(Path.of(args[1])));
      for (String line; (line = lines.readLine()) != null; ) {
        try {
          System.out.println(a.solve(parse(line)));
        } catch (StatusRuntimeException failure) {
          Error refusal = detail(failure);
          System.out.println(refusal.getReason() + ": " + refusal.getMessage());
        }
      }
    } finally {
      channel.shutdownNow();
    }
  }
}
