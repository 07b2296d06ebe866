// Solve uploads a lower triangular matrix to linalgd, and solves against it for
// each line of standard input. docs/languages.md says how to build it.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	pb "linalgd/v1"
)

// A matrix is resident on the server. That is only a cache, so the elements stay here too.
type matrix struct {
	client pb.LinalgClient
	tensor *pb.Tensor
	id     string
}

func upload(client pb.LinalgClient, tensor *pb.Tensor) (*matrix, error) {
	result, err := execute(client, &pb.Job{
		Inputs: []*pb.Input{inline("a", tensor)},
		Keeps:  []string{"a"},
	})
	if err != nil {
		return nil, err
	}
	return &matrix{client, tensor, result.Kept[0].Id}, nil
}

func (a *matrix) solve(b []float64) ([]float64, error) {
	job := &pb.Job{
		Inputs: []*pb.Input{
			{Name: "a", Source: &pb.Input_Id{Id: a.id}},
			inline("b", newTensor(b, int64(len(b)))),
		},
		Steps: []*pb.Step{{
			Op:      "solve_triangular",
			Inputs:  []string{"a", "b"},
			Outputs: []string{"x"},
			Attributes: map[string]*pb.AttributeValue{
				"lower": {Value: &pb.AttributeValue_Flag{Flag: true}},
			},
		}},
		Returns:  []string{"x"},
		Encoding: pb.Encoding_ENCODING_LIST,
	}
	result, err := execute(a.client, job)
	if detail(err).GetReason() == "TENSOR_MISSING" {
		// In the same job, because a separate upload may reach another replica.
		job.Inputs[0] = inline("a", a.tensor)
		job.Keeps = []string{"a"}
		result, err = execute(a.client, job)
	}
	if err != nil {
		return nil, err
	}
	return result.Tensors[0].Floats, nil
}

// execute waits for a server that is restarting, until the deadline.
func execute(client pb.LinalgClient, job *pb.Job) (*pb.Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return client.Execute(ctx, job, grpc.WaitForReady(true))
}

// detail is the server's account of err, or nil if err did not come from the server.
func detail(err error) *pb.Error {
	for _, item := range status.Convert(err).Details() {
		if found, ok := item.(*pb.Error); ok {
			return found
		}
	}
	return nil
}

func newTensor(elements []float64, shape ...int64) *pb.Tensor {
	return &pb.Tensor{Dtype: pb.DType_DTYPE_FLOAT64, Shape: shape, Floats: elements}
}

func inline(name string, tensor *pb.Tensor) *pb.Input {
	return &pb.Input{Name: name, Source: &pb.Input_Tensor{Tensor: tensor}}
}

func parse(line string) []float64 {
	fields := strings.Split(line, ",")
	numbers := make([]float64, len(fields))
	for i, field := range fields {
		var err error
		numbers[i], err = strconv.ParseFloat(strings.TrimSpace(field), 64)
		check(err)
	}
	return numbers
}

func readMatrix(path string) *pb.Tensor {
	text, err := os.ReadFile(path)
	check(err)
	rows := strings.Split(strings.TrimSpace(string(text)), "\n")
	var elements []float64
	for _, line := range rows {
		row := parse(line)
		if len(row) != len(rows) {
			log.Fatalf("%s is not square", path)
		}
		elements = append(elements, row...)
	}
	return newTensor(elements, int64(len(rows)), int64(len(rows)))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: solve HOST:PORT MATRIX.csv")
	}
	connection, err := grpc.Dial(os.Args[1], grpc.WithInsecure())
	check(err)
	defer connection.Close()
	a, err := upload(pb.NewLinalgClient(connection), readMatrix(os.Args[2]))
	check(err)

	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		x, err := a.solve(parse(lines.Text()))
		if refusal := detail(err); refusal != nil {
			fmt.Printf("%s: %s\n", refusal.Reason, refusal.Message)
			continue
		}
		check(err)
		fmt.Println(x)
	}
	check(lines.Err())
}
