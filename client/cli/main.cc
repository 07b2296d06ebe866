// linalgctl: its command line, and how failures are shown.

#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/synchronization/mutex.h"
#include "client/cli/commands.h"
#include "client/cli/scalar.h"
#include "client/cli/workload.h"
#include "core/duration.h"
#include "core/status.h"

namespace linalgd::cli {
namespace {

constexpr int kUsageExit = 2;

constexpr const char* kInputsHelp =
    "An input is a file, - for standard input, a resident tensor's id, @name for a preloaded one,\n"
    "or a number. A file is .npy, .npz, safetensors, Matrix Market, .fvecs, .ivecs, .bvecs or\n"
    "delimited text (one row or column is a vector), under gzip or not. FILE:NAME picks one of\n"
    "several arrays.";

using Command = int (*)(const Arguments&);

// CLI11 would take -inf or -.5 for an option, so those get a typographic minus.
std::vector<std::string> ReversedArguments(int argc, char** argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    std::string& argument = arguments.emplace_back(argv[i]);
    if (argument.starts_with('-') && IsScalar(argument) && !absl::ascii_isdigit(argument[1]))
      argument.replace(0, 1, "\u2212");
  }
  return arguments;
}

class CommandLine {
 public:
  CommandLine() : app_("Sends jobs to a linalgd server.", "linalgctl") {
    app_.set_version_flag("--version", "linalgctl " LINALGD_VERSION);
    app_.require_subcommand(0, 1)->fallthrough();
    app_.add_option("--server", arguments_.server,
                    "HOST:PORT or unix:PATH; commas between replicas")
        ->type_name("ADDRESS")
        ->envname("LINALGD_SERVER")
        ->capture_default_str();
    AddParsed(app_, "--timeout", "TIME", arguments_.client.timeout,
              "a time such as 60s (the default)", ParseDuration);
    AddParsed(
        app_, "--priority", "WORD:{high,normal,low}", arguments_.client.priority,
        "high, normal (the default) or low",
        OneOf<Priority>(
            {{"high", Priority::kHigh}, {"normal", Priority::kNormal}, {"low", Priority::kLow}}));
    app_.add_flag("--json", arguments_.json, "Print JSON, for scripts");
    AddSecurity();
    AddJobCommands();
    AddStoreCommands();
    AddActivityCommands();
    Add("info", "Show the server's devices, limits and operations", "info --json", InfoCommand);
    Add("health", "Check that the server is serving", "health --server 127.0.0.1:50051",
        HealthCommand);
    AddBench();
    app_.footer("Examples:\n" + examples_ + "\n" + kInputsHelp);
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(ReversedArguments(argc, argv));
      // Checked here so that a misspelt command is reported by name.
      if (command_ == nullptr) throw CLI::RequiredError("A command");
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kUsageExit;
    }
    return command_(arguments_);
  }

 private:
  // `parse` returns nothing to refuse the text. Shell completions come from the `type_name`.
  template <typename T, typename Parse>
  static void AddParsed(CLI::App& app, const std::string& name, const char* type_name, T& value,
                        const std::string& expected, Parse parse) {
    const auto assign = [=, &value](const std::string& text) {
      const auto parsed = parse(absl::AsciiStrToLower(text));
      if (!parsed)
        throw CLI::ValidationError(name + " is " + Quoted(text) + "; expected " + expected);
      const auto& accepted = *parsed;
      value = accepted;
    };
    app.add_option_function<std::string>(name, assign, "Takes " + expected)->type_name(type_name);
  }

  template <typename T>
  static std::function<std::optional<T>(const std::string&)> OneOf(
      std::map<std::string, T> choices) {
    return [choices = std::move(choices)](const std::string& text) {
      const auto found = choices.find(text);
      return found != choices.end() ? std::optional(found->second) : std::nullopt;
    };
  }

  CLI::App& Add(const char* name, const char* summary, const std::string& example,
                Command command) {
    const std::string line = "  linalgctl " + example + "\n";
    examples_ += line;
    return *app_.add_subcommand(name, summary)
                ->footer("Example:\n" + line +
                         "\nIt also takes --server, --timeout, --priority, --json, and the TLS and "
                         "token options.")
                ->callback([this, command] { command_ = command; });
  }

  void AddOperands(CLI::App& command, const char* name, int count, const std::string& help) {
    command.add_option(name, arguments_.operands, help)->required()->expected(count)->type_name("");
  }

  void AddInputs(CLI::App& command, const char* name, int count, const std::string& help) {
    AddOperands(command, name, count, help);
    command.footer(command.get_footer() + "\n" + kInputsHelp);
    formats::TableOptions& table = arguments_.input.table;
    AddParsed(command, "--dtype", "WORD", arguments_.input.dtype,
              "the dtype of text, such as float32 (default: the other input's, or float64)",
              ParseDType);
    AddParsed(command, "--delimiter", "WORD", table.delimiter,
              "the character between cells, or tab or space (default: found)",
              [](const std::string& text) {
                if (text.size() == 1) return std::optional(text[0]);
                return OneOf<char>({{"tab", '\t'}, {"\\t", '\t'}, {"space", ' '}})(text);
              });
    AddParsed(command, "--decimal", "WORD:{point,comma}", table.decimal_mark,
              "point or comma (default: found)",
              OneOf<char>({{"point", '.'}, {".", '.'}, {"comma", ','}, {",", ','}}));
    AddParsed(command, "--header", "WORD:{yes,no}", table.header, "yes or no (default: found)",
              OneOf<bool>({{"yes", true}, {"no", false}}));
    AddParsed(command, "--row-labels", "WORD:{yes,no}", table.row_labels,
              "yes or no (default: found)", OneOf<bool>({{"yes", true}, {"no", false}}));
    command.add_option("--skip-rows", table.skip_rows, "Lines to pass over at the top of text")
        ->check(CLI::NonNegativeNumber);
  }

  void AddOutputs(CLI::App& command) {
    command
        .add_option(
            "-o,--output", arguments_.output_files,
            "Write to a .npy, .safetensors, .mtx, .csv, .tsv or text file; once for each output")
        ->allow_extra_args(false);
  }

  void AddSecurity() {
    ClientOptions& client = arguments_.client;
    app_.add_option("--token", client.token,
                    "A bearer token; the variable or a file keeps it out of ps")
        ->type_name("WORD")
        ->envname("LINALGD_TOKEN");
    app_.add_option("--token-file", arguments_.token_file, "A file that holds it");
    app_.add_option("--ca", client.ca, "Use TLS, and trust these PEM certificates")
        ->envname("LINALGD_CA");
    app_.add_option("--cert", client.cert, "The client's PEM certificate, for mutual TLS")
        ->envname("LINALGD_CERT");
    app_.add_option("--key", client.key, "Its private key")->envname("LINALGD_KEY");
  }

  void AddJobCommands() {
    CLI::App& solve = Add("solve", "Solve a triangular system",
                          "solve --lower A.npy b.csv -o x.npy", SolveCommand);
    AddInputs(solve, "INPUTS", 2,
              "A, full or packed by columns, and the right-hand sides, one in each column");
    CLI::App& triangle = *solve.add_option_group("Triangle")->require_option(1);
    triangle.add_flag("--lower", arguments_.lower, "Read A's lower triangle");
    triangle.add_flag("--upper")->description("Read A's upper triangle");
    solve.add_flag("--trans", arguments_.solve.trans, "Solve with A's transpose");
    solve.add_flag("--unit-diagonal", arguments_.solve.unit_diagonal, "Take A's diagonal as ones");
    solve.add_flag("!--no-check-singular", arguments_.solve.check_singular,
                   "Let a zero pivot give infinities, not an error");
    AddOutputs(solve);

    CLI::App& argmin = Add("argmin", "Find the least element of each row",
                           "argmin --values distances.csv", ArgMinCommand);
    AddInputs(argmin, "X", 1, "The tensor to search");
    argmin.add_option("--axis", arguments_.arg.axis, "The axis to search along")
        ->capture_default_str();
    AddParsed(argmin, "--index-dtype", "WORD:{uint16,int32,uint32,int64}",
              arguments_.arg.index_dtype, "uint16, int32, uint32 or int64 (the default)",
              ParseDType);
    argmin.add_flag("--values", arguments_.arg.values, "Also give the least elements");
    AddOutputs(argmin);

    CLI::App& run = Add("run", "Run any operation that info lists",
                        "run argmax scores.npy axis=0 values=true", RunCommand);
    AddInputs(run, "STEP", -1, "The operation, its inputs, and name=value for each attribute");
    AddOutputs(run);
  }

  void AddStoreCommands() {
    const auto with_durable = [&](CLI::App& command, const char* help) -> CLI::App& {
      command.add_flag("--durable", arguments_.durable, help);
      return command;
    };
    const char* const write = "Also write it to the server's data folder";
    AddInputs(
        with_durable(Add("put", "Make a tensor resident and print its id", "put A.npy", PutCommand),
                     write),
        "FILE", 1, "The tensor");
    AddInputs(with_durable(Add("append", "Add rows to a resident tensor and print the new id",
                               "append sha256:ID rows.csv", AppendCommand),
                           write),
              "INPUTS", 2, "The tensor's id or @name, and the rows");
    CLI::App& get = Add("get", "Download a resident tensor", "get sha256:ID -o A.npy", GetCommand);
    AddOperands(get, "ID", 1, "An id, or @name");
    AddOutputs(get);
    with_durable(Add("ls", "List the resident tensors: id, type and bytes", "ls", ListCommand),
                 "List the server's data folder instead");
    CLI::App& remove =
        with_durable(Add("rm", "Delete resident tensors", "rm sha256:ID", RemoveCommand),
                     "Also remove them from the server's data folder");
    AddOperands(remove, "ID", -1, "Their ids");
    remove.add_option("--tenant", arguments_.tenant, "For an admin with no name: whose they are")
        ->type_name("WORD");
  }

  void AddActivityCommands() {
    Add("jobs", "List the unfinished jobs, those that have run longest first", "jobs", JobsCommand);
    AddOperands(Add("cancel", "Cancel unfinished jobs", "cancel 5f3a9c01d2e4", CancelCommand), "ID",
                -1, "Their ids, as jobs shows them");
    CLI::App& top =
        Add("top", "Watch what each tenant uses, and the longest jobs", "top", TopCommand);
    AddParsed(top, "--interval", "TIME", arguments_.interval,
              "a positive time such as 1s (the default)", [](const std::string& text) {
                const auto time = ParseDuration(text);
                return time > Clock::duration::zero() ? time : std::nullopt;
              });
    top.add_option("--count", arguments_.screens,
                   "Screens to show (default: no end on a terminal, and otherwise 1)")
        ->check(CLI::PositiveNumber);
  }

  void AddBench() {
    BenchOptions& options = arguments_.bench;
    CLI::App& bench = Add("bench", "Measure throughput and latency, checking every answer",
                          "bench solve_triangular --n 4096 --clients 32", BenchCommand);
    bench.add_option("OP", options.op, "The operation, in float32")
        ->required()
        ->check(CLI::IsMember(BenchOperations()));
    bench
        .add_option("--n", options.n,
                    "The resident matrix's order, or the length of each of 64 rows")
        ->check(CLI::Range(1, 1 << 16))
        ->capture_default_str();
    CLI::Option* clients =
        bench.add_option("--clients", options.clients, "Callers, each with one job in flight")
            ->check(CLI::Range(1, 1024))
            ->capture_default_str();
    bench
        .add_option("--rate", options.rate, "Send this many jobs a second instead, answered or not")
        ->check(CLI::Range(1e-3, 1e7))
        ->excludes(clients);
    bench.add_option("--connections", options.connections, "Connections that the callers share")
        ->check(CLI::Range(1, 1024))
        ->needs(clients)
        ->capture_default_str();
    bench.add_option("--seconds", options.seconds, "How long to send for")
        ->check(CLI::Range(1e-3, 86400.0))
        ->capture_default_str();
  }

  CLI::App app_;
  Arguments arguments_;
  Command command_ = nullptr;
  std::string examples_;
};

void Explain(const Error& error) {
  std::cerr << "linalgctl: " << Name(error.reason) << ": " << error.message << "\n";
  if (!error.job_id.empty())
    std::cerr << "The server's log has it as job " << error.job_id << ".\n";
  if (error.reason == Reason::kBadToken)
    std::cerr << "Give one with LINALGD_TOKEN or --token-file.\n";
  if (error.reason == Reason::kUnreachable && error.cause == Cause::kUnknown) {
    std::cerr << "Start one by running `linalgd` (or `scripts/quickstart --serve` in a checkout), "
                 "or name\n"
                 "another with --server or LINALGD_SERVER.\n";
  }
}

}  // namespace
}  // namespace linalgd::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  // Debian builds Abseil with deadlock detection on, which slows every lock inside gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    const int status = linalgd::cli::CommandLine().Run(argc, argv);
    if (std::cout.flush()) return status;
    std::cerr << "linalgctl: cannot write to standard output\n";
  } catch (const linalgd::Error& error) {
    linalgd::cli::Explain(error);
  } catch (const std::exception& error) {
    std::cerr << "linalgctl: " << error.what() << "\n";
  }
  return 1;
}
