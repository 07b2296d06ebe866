#include "client/cli/inputs.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/match.h"
#include "client/cli/scalar.h"
#include "core/npy.h"
#include "core/tensor_id.h"

namespace linalgd::cli {
namespace {

// Text is parsed later, once its dtype is known.
using Source = std::variant<Handle, Tensor, std::string>;

std::string Label(const std::string& argument) {
  return argument == "-" ? "standard input" : argument;
}

Source Load(const std::string& argument) {
  if (std::optional<Handle> handle = ParseHandle(argument)) return *std::move(handle);
  if (IsScalar(argument)) return argument;
  std::ifstream file;
  if (argument != "-") {
    file.open(argument, std::ios::binary);
    if (!file || std::filesystem::is_directory(argument)) {
      throw Error(Reason::kBadRequest,
                  "cannot read " + argument + ": " + std::strerror(file ? EISDIR : errno));
    }
  }
  std::istream& in = argument == "-" ? std::cin : file;
  if (StartsAsNpy(in) || absl::EndsWithIgnoreCase(argument, ".npy")) {
    absl::StatusOr<Tensor> tensor = ReadNpy(in);
    ThrowIfFailed(InContext(tensor.status(), Label(argument)));
    return *std::move(tensor);
  }
  std::ostringstream text;
  text << in.rdbuf();
  return std::move(text).str();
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
    std::cerr << "linalgctl: note: " << label
              << " is one column, so it is a vector and applies along each row; "
              << "for one value to each row, give it as a .npy file of shape [" << spec.shape[0]
              << ",1]\n";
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
  std::ranges::transform(arguments, std::back_inserter(sources), Load);
  const auto is_text = [](const Source& source) {
    return std::holds_alternative<std::string>(source);
  };
  const bool any_text = std::ranges::any_of(sources, is_text);

  std::optional<DType> dtype = options.dtype;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (OwnDType(options.op, i)) continue;
    const auto* tensor = std::get_if<Tensor>(&sources[i]);
    if (tensor != nullptr && !any_text &&
        dtype.value_or(tensor->spec.dtype) != tensor->spec.dtype && options.dtype) {
      throw Error(Reason::kBadDtype,
                  absl::StrCat(Label(arguments[i]), " holds ", Name(tensor->spec.dtype),
                               "; --dtype applies to text and converts nothing"));
    }
    if (dtype || !any_text || is_text(sources[i])) continue;
    dtype = tensor != nullptr ? tensor->spec.dtype : dtype_of(arguments[i]);
  }

  std::vector<Operand> operands;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (const auto* text = std::get_if<std::string>(&sources[i])) {
      const DType own = OwnDType(options.op, i).value_or(dtype.value_or(DefaultDType(options.op)));
      operands.emplace_back(IsScalar(arguments[i]) ? ReadScalar(*text, own)
                                                   : ReadTable(*text, Label(arguments[i]), own,
                                                               options.table, std::cerr));
    } else if (const auto* tensor = std::get_if<Tensor>(&sources[i])) {
      operands.emplace_back(*tensor);
    } else {
      operands.emplace_back(std::get<Handle>(sources[i]));
    }
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (is_text(sources[i])) FlattenVector(operands, i, options.op, Label(arguments[i]));
  }
  return operands;
}

}  // namespace linalgd::cli
