#include <cstdlib>
#include <iostream>
#include <sstream>

#include "client/cli/table.h"
#include "client/cli/text_output.h"
#include "core/npy.h"
#include "kernels/ops/values.h"
#include "server/api/token_file.h"
#include "tests/fuzz/targets.h"

namespace linalgd::test {
namespace {

std::string Saved(const Tensor& tensor) {
  std::ostringstream out;
  Insist(WriteNpy(tensor, out).ok(), "what was read cannot be written");
  return std::move(out).str();
}

void ReadNpyBytes(std::string_view input) {
  std::istringstream in{std::string(input)};
  const absl::StatusOr<Tensor> tensor = ReadNpy(in);
  if (!tensor.ok()) return;
  Insist(Validate(*tensor).ok() && tensor->bytes.size() <= std::ssize(input),
         "a tensor from nowhere");
  std::istringstream again(Saved(*tensor));
  Insist(SameAnswer(ValueOrThrow(ReadNpy(again)), *tensor), "a .npy file changes when it is saved");
}

std::vector<std::string> NpySeeds() {
  std::vector<std::string> seeds;
  for (const DType dtype : {DType::kBool, DType::kInt16, DType::kFloat64, DType::kComplex64}) {
    for (const Shape& shape : {Shape{}, {0}, {3, 2}}) {
      std::string& seed = seeds.emplace_back(Saved(EdgeValues(dtype, shape, 1)));
      seeds.push_back(std::string(seed).replace(seed.find("False"), 5, "True "));
    }
  }
  return seeds;
}

// The first two bytes pick the dtype and the options.
void ReadText(std::string_view input) {
  if (input.size() < 2) return;
  const DType dtype =
      AllDTypes()[static_cast<uint8_t>(input[0]) % static_cast<int>(DType::kFloat64)];
  const auto choice = static_cast<uint8_t>(input[1]);
  cli::TableOptions options{.skip_rows = choice >> 6};
  if (choice % 4 > 0) options.delimiter = ",; "[choice % 4 - 1];
  if ((choice & 4) != 0) options.decimal_mark = (choice & 8) != 0 ? ',' : '.';
  if ((choice & 16) != 0) options.header = (choice & 32) != 0;
  std::ostringstream notes;
  Tensor tensor;
  try {
    tensor = cli::ReadTable(input.substr(2), "input", dtype, options, notes);
  } catch (const Error& error) {
    return Insist(error.code() == Code::kInvalidArgument, "a table's refusal has the wrong code");
  }
  std::ostringstream out;
  cli::WriteText(tensor, '\t', out);
  Insist(
      SameAnswer(cli::ReadTable(out.str(), "output", dtype, {.decimal_mark = '.'}, notes), tensor),
      "a table changes when it is printed and read again");
}

std::vector<std::string> TextSeeds() {
  std::vector<std::string> seeds;
  for (const char* text : {"1,2\n3,4\n", "\xEF\xBB\xBFTitle\r\n\r\na;b\r\n1,5;\"2.000,25\"\r\n",
                           "# x\n1e3 nan\n-inf 0\n", "|1|0|\n|TRUE|1|\n"}) {
    for (const char dtype : {0, 4, 9, 12}) seeds.push_back(std::string{dtype, '\0'} + text);
  }
  return seeds;
}

void ReadTokenFile(std::string_view text) {
  constexpr int64_t kRoom = 1 << 30;
  const absl::StatusOr<TokenFile> file = ParseTokenFile(text, kRoom);
  if (!file.ok()) return Insist(absl::ascii_isdigit(file.status().message()[0]), "no line number");
  int64_t reserved = 0;
  for (const TenantSettings& tenant : file->tenants) {
    Insist(IsTenantName(tenant.name) && tenant.weight > 0, "a tenant that cannot be");
    reserved += tenant.store_bytes.value_or(0);
  }
  Insist(reserved >= 0 && reserved <= kRoom, "reserves beyond the store");
}

std::vector<std::string> TokenFileSeeds() {
  return {"a admin\nb name=x weight=3 store=512MiB disk=2GB # x\r\nc NAME=x\nd name=y store=1k\n"};
}

}  // namespace

FuzzTarget TokenFileTarget() { return {"tokens", ReadTokenFile, TokenFileSeeds}; }
FuzzTarget NpyTarget() { return {"npy", ReadNpyBytes, NpySeeds}; }
FuzzTarget TextTarget() { return {"text", ReadText, TextSeeds}; }

void Insist(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "finding: " << what << "\n";
  std::abort();
}

}  // namespace linalgd::test
