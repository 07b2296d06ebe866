#include "client/cli/text_output.h"

#include <cstring>
#include <fstream>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/elements.h"
#include "formats/cells.h"
#include "formats/matrix_market.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "formats/tensor_file.h"

namespace linalgd::cli {
namespace {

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

void WriteText(const Tensor& tensor, char separator, std::ostream& out) {
  const int64_t count = NumberCount(tensor.spec);
  if (count == 0) return;
  const int64_t per_line =
      count / tensor.spec.elements() * (tensor.spec.rank() > 1 ? tensor.spec.shape.back() : 1);
  for (int64_t i = 0; i < count; ++i)
    out << formats::FormatNumber(tensor, i) << ((i + 1) % per_line == 0 ? '\n' : separator);
}

void CheckOutputName(const std::string& path) {
  using enum formats::Format;
  const formats::FileName name = formats::ParseFileName(path);
  bool written = name.format == kTable || name.format == kNpy || name.format == kMatrixMarket ||
                 name.format == kSafetensors;
  for (const char* foreign : {".h5", ".hdf5", ".parquet", ".xls", ".xlsx"})
    written &= name.extension != foreign;
  if (written && !name.gzip) return;
  throw Error(Reason::kBadRequest, "cannot write " + path +
                                       " in the format that its name promises; expected .npy, "
                                       ".safetensors, .mtx, .csv, .tsv or .txt");
}

void WriteFile(const Tensor& tensor, const std::string& path) {
  using enum formats::Format;
  if (path == "-") return WriteText(tensor, ' ', std::cout);
  const formats::FileName name = formats::ParseFileName(path);
  // Before an existing file is emptied.
  if (name.format == kNpy) formats::CheckFitsNpy(tensor.spec);
  if (name.format == kMatrixMarket) formats::CheckFitsMatrixMarket(tensor.spec);
  std::ofstream out(path, std::ios::binary);
  if (name.format == kNpy) {
    formats::WriteNpy(tensor, out);
  } else if (name.format == kMatrixMarket) {
    formats::WriteMatrixMarket(tensor, out);
  } else if (name.format == kSafetensors) {
    formats::WriteSafetensors(tensor, out);
  } else {
    WriteText(tensor, name.extension == ".csv" ? ',' : name.extension == ".tsv" ? '\t' : ' ', out);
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
