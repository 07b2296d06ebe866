// What each linalgctl command does. They print to standard output, return the exit status, and
// throw Error.
#pragma once

#include <string>
#include <vector>

#include "client/cli/bench.h"
#include "client/cli/inputs.h"

namespace linalgd::cli {

struct Arguments {
  std::string server = "127.0.0.1:50051";
  ClientOptions client{.wait_for_server = false};
  std::string token_file;
  bool json = false;

  std::vector<std::string> operands;  // The positional arguments.
  InputOptions input;
  std::vector<std::string> output_files;

  bool durable = false;
  std::string tenant;
  Seconds interval{1};
  int screens = 0;  // Of `top`; 0 is until it is interrupted, or on anything but a terminal 1.
  bool lower = false;
  SolveOptions solve;
  ArgOptions arg;
  BenchOptions bench;
};

int SolveCommand(const Arguments& arguments);
int ArgMinCommand(const Arguments& arguments);
int RunCommand(const Arguments& arguments);
int PutCommand(const Arguments& arguments);
int AppendCommand(const Arguments& arguments);
int GetCommand(const Arguments& arguments);
int ListCommand(const Arguments& arguments);
int RemoveCommand(const Arguments& arguments);
int JobsCommand(const Arguments& arguments);
int CancelCommand(const Arguments& arguments);
int TopCommand(const Arguments& arguments);
int InfoCommand(const Arguments& arguments);
int HealthCommand(const Arguments& arguments);
int BenchCommand(const Arguments& arguments);

}  // namespace linalgd::cli
