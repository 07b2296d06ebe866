#include "client/cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/cli/activity_output.h"
#include "client/cli/json_output.h"
#include "client/cli/step_arguments.h"
#include "client/cli/text_output.h"
#include "core/small_file.h"

namespace linalgd::cli {
namespace {

void ShowProgress(int64_t done, int64_t total) {
  constexpr int64_t kLongTransferBytes = 32 << 20;
  if (total < kLongTransferBytes) return;
  std::cerr << "\r\033[K";
  if (done < total)
    std::cerr << absl::StrFormat("%3d%%  %d of %d MiB", 100 * done / total, done >> 20,
                                 total >> 20);
}

ClientOptions OptionsFor(const Arguments& arguments) {
  ClientOptions options = arguments.client;
  if (!arguments.token_file.empty()) {
    const std::string text = ValueOrThrow(ReadSmallFile(arguments.token_file));
    options.token =
        std::string(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
    if (options.token.empty() || !std::ranges::all_of(options.token, absl::ascii_isgraph)) {
      throw Error(Reason::kBadRequest, "--token-file " + arguments.token_file +
                                           " should hold one token and nothing else");
    }
  }
  return options;
}

Client Connect(const Arguments& arguments) {
  ClientOptions options = OptionsFor(arguments);
  if (isatty(STDERR_FILENO) == 1) options.on_progress = ShowProgress;
  return Client(arguments.server, options);
}

std::vector<Operand> Read(const std::vector<std::string>& inputs, const Arguments& arguments,
                          Client& client, const OperationInfo& op = {}) {
  InputOptions options = arguments.input;
  options.op = op;
  options.limit = [&client] {
    return formats::Limit{client.Info().limits.at("max_job_bytes"), "the server's --max-job-bytes"};
  };
  return ReadOperands(inputs, options, [&](const std::string& input) -> std::optional<DType> {
    // A job that keeps a resident tensor moves no data, and describes it.
    JobBuilder describe;
    describe.Keep(ParseHandle(input).value());
    return client.Run(describe).kept.front().spec.dtype;
  });
}

Handle RequireHandle(const std::string& argument) {
  if (std::optional<Handle> handle = ParseHandle(argument)) return *std::move(handle);
  throw Error(Reason::kBadRequest,
              "got " + Quoted(argument) + "; expected an id (sha256:...) or @name");
}

// `names` are those of the tensors that the job returns.
int RunAndPrint(const JobBuilder& job, const std::vector<std::string>& names,
                const Arguments& arguments, Client& client) {
  const std::vector<std::string>& files = arguments.output_files;
  if (!files.empty() && !names.empty() && files.size() != names.size()) {
    throw Error(Reason::kBadRequest,
                absl::StrCat("got ", files.size(), " -o files; expected one for each of the ",
                             names.size(), " outputs"));
  }
  std::ranges::for_each(files, CheckOutputName);
  const Result result = client.Run(job);
  for (size_t i = 0; i < result.tensors.size(); ++i) {
    if (!files.empty()) {
      WriteFile(result.tensors[i], files[i]);
    } else if (!arguments.json) {
      std::cout << (i > 0 ? "\n" : "");
      WriteText(result.tensors[i], ' ', std::cout);
    }
  }
  if (arguments.json) std::cout << ToJson(result, names, /*with_values=*/files.empty());
  return 0;
}

int RunAndPrintId(const JobBuilder& job, const Arguments& arguments, Client& client) {
  const ResidentInfo kept = client.Run(job).kept.front();
  std::cout << (arguments.json ? ToJson(kept) : kept.id + "\n");
  return 0;
}

template <typename Description>
int Print(const Description& description, const Arguments& arguments) {
  if (arguments.json) {
    std::cout << ToJson(description);
  } else {
    WriteText(description, std::cout);
  }
  return 0;
}

}  // namespace

int SolveCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  const std::vector<Operand> inputs = Read(arguments.operands, arguments, client);
  JobBuilder job;
  job.Return(job.SolveTriangular(inputs[0], inputs[1],
                                 arguments.lower ? Uplo::kLower : Uplo::kUpper, arguments.solve));
  return RunAndPrint(job, {"x"}, arguments, client);
}

int ArgMinCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  JobBuilder job;
  const Extremes<Symbol> found =
      job.ArgMin(Read(arguments.operands, arguments, client)[0], arguments.arg);
  std::vector<std::string> names = {"indices"};
  job.Return(found.indices);
  if (found.values) {
    names.emplace_back("values");
    job.Return(*found.values);
  }
  return RunAndPrint(job, names, arguments, client);
}

int RunCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  const ServerInfo server = client.Info();
  const auto listed =
      std::ranges::find(server.operations, arguments.operands.front(), &OperationInfo::name);
  const OperationInfo op = listed != server.operations.end() ? *listed : OperationInfo{};
  const Step step = ParseStep(arguments.operands, op);
  JobBuilder job;
  const auto outputs = static_cast<int>(step.outputs.size());
  for (const Symbol& output :
       job.Call(step.op, Read(step.inputs, arguments, client, op), step.attributes, outputs)) {
    job.Return(output);
  }
  return RunAndPrint(job, step.outputs, arguments, client);
}

int PutCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  JobBuilder job;
  job.Keep(Read(arguments.operands, arguments, client)[0], {arguments.durable});
  return RunAndPrintId(job, arguments, client);
}

int AppendCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  JobBuilder describe;
  const Handle parent = describe.Keep(RequireHandle(arguments.operands[0]));
  const int rank = client.Run(describe).kept.front().spec.rank();
  // One line of text is a row to a matrix, and several elements to a vector.
  const OperationInfo op{
      .input_ranks = {InputRank::kAny, rank == 2 ? InputRank::kMatrix : InputRank::kAny}};
  JobBuilder job;
  job.Append(parent, Read(arguments.operands, arguments, client, op)[1], {arguments.durable});
  return RunAndPrintId(job, arguments, client);
}

int GetCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  JobBuilder job;
  job.Return(RequireHandle(arguments.operands[0]));
  return RunAndPrint(job, arguments.operands, arguments, client);
}

int ListCommand(const Arguments& arguments) {
  return Print(Connect(arguments).List({.durable = arguments.durable}), arguments);
}

int RemoveCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  for (const std::string& id : arguments.operands)
    client.Delete(RequireHandle(id), {.durable = arguments.durable, .tenant = arguments.tenant});
  return 0;
}

int JobsCommand(const Arguments& arguments) {
  return Print(Connect(arguments).Jobs().jobs, arguments);
}

int CancelCommand(const Arguments& arguments) {
  Client client = Connect(arguments);
  int status = 0;
  for (const std::string& id : arguments.operands) {
    if (client.Cancel(absl::AsciiStrToLower(id))) continue;
    std::cerr << "linalgctl: no unfinished job that this token may cancel has the id " << Quoted(id)
              << "; `linalgctl jobs` lists them\n";
    status = 1;
  }
  return status;
}

int TopCommand(const Arguments& arguments) {
  constexpr size_t kShownJobs = 15;
  const bool live = isatty(STDOUT_FILENO) == 1 && !arguments.json;
  const int screens = arguments.screens > 0 || live ? arguments.screens : 1;
  Client client = Connect(arguments);
  Activity before = client.Jobs();
  Clock::time_point then = Clock::now();
  for (int shown = 0; (screens == 0 || shown < screens) && std::cout.flush(); ++shown) {
    std::this_thread::sleep_for(arguments.interval);
    Activity activity = client.Jobs();
    const Clock::time_point now = Clock::now();
    if (arguments.json) {
      std::cout << ToJson(activity);
    } else {
      std::cout << (live ? "\033[H\033[2J" : shown > 0 ? "\n" : "");
      WriteTop(activity, before, now - then, kShownJobs, std::cout);
    }
    before = std::move(activity);
    then = now;
  }
  return 0;
}

int InfoCommand(const Arguments& arguments) { return Print(Connect(arguments).Info(), arguments); }

int HealthCommand(const Arguments& arguments) {
  const bool serving = Connect(arguments).IsServing();
  const std::string status = serving ? "SERVING" : "NOT_SERVING";
  std::cout << (arguments.json ? R"({"status":")" + status + "\"}" : status) << "\n";
  return serving ? 0 : 1;
}

int BenchCommand(const Arguments& arguments) {
  const BenchFigures figures = Bench(arguments.server, OptionsFor(arguments), arguments.bench);
  std::cout << (arguments.json
                    ? ToJson(figures)
                    : absl::StrFormat(
                          "jobs_per_second  %.1f\np50_us           %.0f\np99_us           %.0f\n"
                          "mean_batch       %.2f\nerrors           %d\n",
                          figures.jobs_per_second, figures.p50_us, figures.p99_us,
                          figures.mean_batch, figures.errors));
  if (figures.errors > 0)
    std::cerr << "linalgctl: the first error was: " << figures.first_error << "\n";
  return figures.errors > 0 ? 1 : 0;
}

}  // namespace linalgd::cli
