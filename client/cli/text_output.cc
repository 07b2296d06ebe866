#include "client/cli/text_output.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/elements.h"
#include "core/npy.h"

namespace linalgd::cli {
namespace {

template <typename T>
std::string Shortest(T value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

void WriteOperation(const OperationInfo& op, std::ostream& out) {
  out << "  " << op.name << "(" << absl::StrJoin(op.inputs, ", ");
  for (const AttributeInfo& attribute : op.attributes) {
    out << ", " << attribute.name << "="
        << (attribute.required ? absl::StrCat("<", TypeName(attribute.default_value), ">")
                               : ToString(attribute.default_value));
  }
  out << ") -> " << absl::StrJoin(op.outputs, ", ") << "\n";
  for (const DeviceSupport& support : op.support) {
    out << "    " << support.device << ":" << (support.dtypes.empty() ? " none" : "");
    for (const DType dtype : support.dtypes) out << " " << Name(dtype);
    out << "\n";
  }
}

}  // namespace

std::string FormatNumber(const Tensor& tensor, int64_t position) {
  const Number number = GetNumber(tensor, position);
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) return std::visit([](auto integer) { return Shortest(integer); }, number);
  if (std::isnan(*real)) return "nan";
  return tensor.spec.dtype == DType::kFloat64 ? Shortest(*real)
                                              : Shortest(static_cast<float>(*real));
}

void WriteText(const Tensor& tensor, char separator, std::ostream& out) {
  const int64_t count = NumberCount(tensor.spec);
  if (count == 0) return;
  const int64_t per_line =
      count / tensor.spec.elements() * (tensor.spec.rank() > 1 ? tensor.spec.shape.back() : 1);
  for (int64_t i = 0; i < count; ++i)
    out << FormatNumber(tensor, i) << ((i + 1) % per_line == 0 ? '\n' : separator);
}

void WriteFile(const Tensor& tensor, const std::string& path) {
  if (path == "-") return WriteText(tensor, ' ', std::cout);
  const bool npy = absl::EndsWithIgnoreCase(path, ".npy");
  if (npy) {
    // Finds a dtype that .npy lacks before an existing file is emptied.
    std::ostringstream unused;
    ThrowIfFailed(WriteNpy({{tensor.spec.dtype, {0}}, {}}, unused));
  }
  std::ofstream out(path, std::ios::binary);
  if (npy) {
    ThrowIfFailed(WriteNpy(tensor, out));
  } else {
    WriteText(tensor,
              absl::EndsWithIgnoreCase(path, ".csv")   ? ','
              : absl::EndsWithIgnoreCase(path, ".tsv") ? '\t'
                                                       : ' ',
              out);
  }
  if (!out.flush())
    throw Error(Reason::kBadRequest, "cannot write " + path + ": " + std::strerror(errno));
}

void WriteText(const ServerInfo& info, std::ostream& out) {
  out << "linalgd " << info.version << ", instance " << info.instance_id
      << "\nCPU target: " << info.cpu_target << "\nDevices:\n";
  for (const DeviceInfo& device : info.devices) {
    out << "  " << device.name << ": " << device.description << ", " << device.streams
        << " streams, " << (device.up ? "up" : "down") << "\n";
  }
  out << "Limits:\n";
  for (const auto& [name, value] : info.limits) out << absl::StrFormat("  %-20s %d\n", name, value);
  out << "Operations:\n";
  for (const OperationInfo& op : info.operations) WriteOperation(op, out);
}

void WriteText(const std::vector<ResidentInfo>& tensors, std::ostream& out) {
  for (const ResidentInfo& tensor : tensors) {
    out << tensor.id << " " << ToString(tensor.spec) << " " << tensor.spec.bytes();
    for (const std::string& name : tensor.preloaded_names) out << " @" << name;
    if (tensor.durable) out << " durable";
    if (!tensor.tenant.empty()) out << " tenant=" << tensor.tenant;
    out << "\n";
  }
}

}  // namespace linalgd::cli
