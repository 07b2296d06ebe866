#include "client/cli/inputs.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "client/cli/scalar.h"
#include "core/tensor_id.h"
#include "formats/tensor_file.h"

namespace linalgd::cli {
namespace {

using formats::TensorFile;

// A number or a text file is parsed later, once its dtype is known.
using Source = std::variant<Handle, Tensor, std::string, TensorFile>;

bool IsTable(const Source& source) {
  const auto* file = std::get_if<TensorFile>(&source);
  return file != nullptr && file->format() == formats::Format::kTable;
}

std::string Label(const std::string& argument) {
  return argument == "-" ? "standard input" : argument;
}

void PrintNote(const std::string& text) { std::cerr << "linalgctl: note: " << text << "\n"; }

// Paths and names may both have colons, so the longest path that exists wins.
std::pair<std::string, std::optional<std::string>> SplitArrayName(const std::string& argument) {
  std::error_code ignored;
  for (size_t end = argument.size(); end > 0 && end != std::string::npos;
       end = argument.rfind(':', end - 1)) {
    if (!std::filesystem::exists(argument.substr(0, end), ignored)) continue;
    if (end == argument.size()) break;
    return {argument.substr(0, end), argument.substr(end + 1)};
  }
  return {argument, std::nullopt};
}

Source Load(const std::string& argument, const InputOptions& options,
            std::optional<formats::Limit>& limit) {
  if (std::optional<Handle> handle = ParseHandle(argument)) return *std::move(handle);
  if (IsScalar(argument)) return argument;
  const auto [path, name] = SplitArrayName(argument);
  std::unique_ptr<formats::Source> bytes =
      formats::OpenLabelled(path, "cannot read " + Label(path));
  if (!limit) limit = options.limit();
  TensorFile file(std::move(bytes), path, Label(path), *limit);
  if (file.is_text() && !name) return file;
  return file.Read(name, {.dtype = options.dtype});
}

// The last device is the CPU, which has every dtype that the operation takes.
DType DefaultDType(const OperationInfo& op) {
  using enum DType;
  for (const DType dtype : {kFloat64, kFloat32, kInt64, kUint64}) {
    if (op.support.empty() || std::ranges::count(op.support.back().dtypes, dtype) > 0) return dtype;
  }
  return kFloat64;
}

// That of an input whose dtype does not follow the others'.
std::optional<DType> OwnDType(const OperationInfo& op, size_t input) {
  const std::string name = input < op.inputs.size() ? op.inputs[input] : "";
  if (name == "mask") return DType::kBool;
  if (name == "pivots") return DType::kInt32;
  return name == "indices" ? std::optional(DType::kInt64) : std::nullopt;
}

bool IsMatrix(const Operand& operand) {
  const auto* tensor = std::get_if<Tensor>(&operand.value);
  return tensor != nullptr && tensor->spec.rank() >= 2 && std::ranges::min(tensor->spec.shape) > 1;
}

// One row or one column of text is a vector, unless the operation needs a matrix there.
void FlattenVector(std::vector<Operand>& operands, size_t i, const OperationInfo& op,
                   const std::string& label) {
  TensorSpec& spec = std::get<Tensor>(operands[i].value).spec;
  const bool beside_matrix = std::ranges::any_of(operands, IsMatrix);
  const size_t input = op.variadic ? std::min(i, op.inputs.size() - 1) : i;
  const InputRank rank = input < op.input_ranks.size() ? op.input_ranks[input] : InputRank::kAny;
  if (spec.rank() != 2 || IsMatrix(operands[i]) || rank == InputRank::kMatrix ||
      (rank == InputRank::kSame && beside_matrix))
    return;
  if (rank == InputRank::kBroadcast && beside_matrix && spec.shape[0] > 1) {
    PrintNote(absl::StrCat(label, " is one column, so it is a vector and applies along each row; ",
                           "for one value to each row, give it as a .npy file of shape [",
                           spec.shape[0], ",1]"));
  }
  spec.shape = {spec.elements()};
}

}  // namespace

std::optional<Handle> ParseHandle(const std::string& argument) {
  if (HasIdPrefix(argument)) return Handle::FromId(argument);
  if (argument.starts_with('@')) return Handle::Preloaded(argument.substr(1));
  return std::nullopt;
}

std::vector<Operand> ReadOperands(
    const std::vector<std::string>& arguments, const InputOptions& options,
    const std::function<std::optional<DType>(const std::string&)>& dtype_of) {
  if (std::ranges::count(arguments, "-") > 1) {
    throw Error(Reason::kBadRequest, "'-' is given twice; standard input holds one tensor");
  }
  std::vector<Source> sources;
  sources.reserve(arguments.size());
  std::optional<formats::Limit> limit;
  for (const std::string& argument : arguments) sources.push_back(Load(argument, options, limit));
  const auto is_text = [](const Source& source) {
    return std::holds_alternative<std::string>(source) ||
           std::holds_alternative<TensorFile>(source);
  };
  const bool any_text = std::ranges::any_of(sources, is_text);

  std::optional<DType> dtype = options.dtype;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (OwnDType(options.op, i)) continue;
    const auto* tensor = std::get_if<Tensor>(&sources[i]);
    if (tensor != nullptr && !any_text && options.dtype && *options.dtype != tensor->spec.dtype) {
      throw Error(Reason::kBadDtype,
                  absl::StrCat(Label(arguments[i]), " holds ", Name(tensor->spec.dtype),
                               "; --dtype applies to text and converts nothing"));
    }
    if (dtype || !any_text || is_text(sources[i])) continue;
    dtype = tensor != nullptr ? tensor->spec.dtype : dtype_of(arguments[i]);
  }

  formats::TableOptions table = options.table;
  table.shared = std::ranges::count_if(sources, IsTable) > 1;
  std::vector<Operand> operands;
  for (size_t i = 0; i < sources.size(); ++i) {
    const DType own = OwnDType(options.op, i).value_or(dtype.value_or(DefaultDType(options.op)));
    if (const auto* number = std::get_if<std::string>(&sources[i])) {
      operands.emplace_back(ReadScalar(*number, own));
    } else if (auto* file = std::get_if<TensorFile>(&sources[i])) {
      // Alone, as for `put`, a Matrix Market file of integers stays one.
      const bool alone = sources.size() == 1 && options.op.support.empty();
      operands.emplace_back(file->Read(std::nullopt, {alone ? dtype : own, table, PrintNote}));
    } else if (const auto* tensor = std::get_if<Tensor>(&sources[i])) {
      operands.emplace_back(*tensor);
    } else {
      operands.emplace_back(std::get<Handle>(sources[i]));
    }
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (IsTable(sources[i])) FlattenVector(operands, i, options.op, Label(arguments[i]));
  }
  return operands;
}

}  // namespace linalgd::cli
