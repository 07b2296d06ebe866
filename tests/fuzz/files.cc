// The readers of tensor files, each driven as linalgctl and --preload drive it.

#include <zip.h>
#include <zlib.h>

#include <map>
#include <sstream>

#include "absl/strings/str_split.h"
#include "client/cli/text_output.h"
#include "formats/gzip.h"
#include "formats/matrix_market.h"
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "formats/scipy_sparse.h"
#include "formats/tensor_file.h"
#include "kernels/ops/values.h"
#include "tests/fuzz/targets.h"
#include "tests/support/tensors.h"

namespace linalgd::test {
namespace {

using Members = std::map<std::string, std::string>;
using Seeds = std::vector<std::string>;

const formats::Limit kFuzzLimit{1 << 20, "the fuzzer's"};

template <auto Write>
std::string Saved(const Tensor& tensor) {
  std::ostringstream out;
  Write(tensor, out);
  return std::move(out).str();
}

std::string Gzipped(std::string text) {
  z_stream zlib{};
  deflateInit2(&zlib, 1, Z_DEFLATED, MAX_WBITS + 16, 1, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&zlib, text.size()), '\0');
  zlib.next_in = reinterpret_cast<Bytef*>(text.data());
  zlib.avail_in = text.size();
  zlib.next_out = reinterpret_cast<Bytef*>(packed.data());
  zlib.avail_out = packed.size();
  Insist(deflate(&zlib, Z_FINISH) == Z_STREAM_END, "cannot make a gzip file");
  packed.resize(zlib.total_out);
  deflateEnd(&zlib);
  return packed;
}

std::string Zipped(const Members& members, int method) {
  zip_source_t* const buffer = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(buffer);
  zip_t* const zip = zip_open_from_source(buffer, ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : members) {
    const zip_int64_t index = zip_file_add(
        zip, (name + ".npy").c_str(), zip_source_buffer(zip, bytes.data(), bytes.size(), 0), 0);
    zip_set_file_compression(zip, index, method, 0);
    zip_file_set_mtime(zip, index, 1 << 30, 0);
  }
  Insist(zip_close(zip) == 0 && zip_source_open(buffer) == 0, "cannot make a zip file");
  std::string file(1 << 16, '\0');
  file.resize(zip_source_read(buffer, file.data(), file.size()));
  zip_source_close(buffer);
  zip_source_free(buffer);
  return file;
}

template <typename Read>
std::vector<Tensor> UnlessRefused(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    Insist(error.code() == Code::kInvalidArgument || error.reason == Reason::kTooLarge,
           "a file's refusal has the wrong code");
    return {};
  }
}

// Every array of the file, or none if it is refused.
std::vector<Tensor> ReadArrays(std::string_view bytes, const std::string& path,
                               const formats::ReadOptions& options = {}) {
  return UnlessRefused([&] {
    formats::TensorFile file(formats::InMemory(std::string(bytes)), path, path, kFuzzLimit);
    if (file.names().size() > 1) return file.ReadEach();
    return std::vector{file.Read(std::nullopt, options)};
  });
}

void InsistOnSame(const std::vector<Tensor>& again, const Tensor& tensor, const char* what) {
  Insist(again.size() == 1 && SameAnswer(again[0], tensor), what);
}

std::vector<Tensor> Checked(std::vector<Tensor> tensors) {
  int64_t total = 0;
  for (const Tensor& tensor : tensors) {
    total += tensor.bytes.size();
    Insist(Validate(tensor).ok() && total <= kFuzzLimit.bytes, "a tensor past the limit");
    InsistOnSame(ReadArrays(Saved<formats::WriteSafetensors>(tensor), "x.safetensors"), tensor,
                 "a tensor changes when it is saved as safetensors");
  }
  return tensors;
}

void FuzzNpy(std::string_view input) {
  if (!formats::StartsAsNpy(input)) return;
  for (const Tensor& tensor : Checked(ReadArrays(input, "x.npy"))) {
    Insist(tensor.bytes.size() <= std::ssize(input), "a tensor from nowhere");
    InsistOnSame(ReadArrays(Saved<formats::WriteNpy>(tensor), "x.npy"), tensor,
                 "a .npy file changes when it is saved");
  }
}

Seeds NpySeeds() {
  Seeds seeds;
  for (const DType dtype : {DType::kBool, DType::kInt16, DType::kFloat64, DType::kComplex64}) {
    for (const Shape& shape : {Shape{}, {0}, {3, 2}}) {
      std::string& seed = seeds.emplace_back(Saved<formats::WriteNpy>(EdgeValues(dtype, shape, 1)));
      seeds.push_back(std::string(seed).replace(seed.find("False"), 5, "True "));
    }
  }
  return seeds;
}

// The first two bytes pick the dtype and the options.
void FuzzText(std::string_view input) {
  if (input.size() < 2) return;
  const auto first = static_cast<uint8_t>(input[0]);
  const auto choice = static_cast<uint8_t>(input[1]);
  const DType dtype = AllDTypes()[first % 64 % static_cast<int>(DType::kFloat64)];
  formats::TableOptions options{.skip_rows = choice >> 6};
  if (choice % 4 > 0) options.delimiter = ",; "[choice % 4 - 1];
  if ((choice & 4) != 0) options.decimal_mark = (choice & 8) != 0 ? ',' : '.';
  if ((choice & 16) != 0) options.header = (choice & 32) != 0;
  if ((first & 64) != 0) options.row_labels = (first & 128) != 0;
  const auto read = [&](std::string_view text, const formats::TableOptions& with) {
    return UnlessRefused([&] {
      return std::vector{
          formats::ReadTable(text, dtype, with, kFuzzLimit, [](int64_t, const std::string&) {})};
    });
  };
  for (const Tensor& tensor : read(input.substr(2), options)) {
    std::ostringstream out;
    cli::WriteText(tensor, '\t', out);
    InsistOnSame(read(out.str(), {.decimal_mark = '.', .header = false}), tensor,
                 "a table changes when it is printed and read again");
  }
}

Seeds TextSeeds() {
  Seeds seeds;
  for (const char* text :
       {"1,2\n3,4\n", "\xEF\xBB\xBFTitle\r\n\r\na;b\r\n1,5;\"2.000,25\"\r\n",
        "# x\n1e3 nan\n-inf 0.1D+02\n", "|1|0|\n|TRUE|1|\n", ",0,1\n0,7,5\n1,4,9\n",
        "\"V1\" \"V2\"\n\"1\" 7 5\n\"2\" 4 9\n", ",,x\na,b,1\n2020-01,c,2\n"}) {
    for (const char dtype : {0, 4, 9, 12, 76}) seeds.push_back(std::string{dtype, '\0'} + text);
  }
  return seeds;
}

// The first byte picks the dtype, or none.
void FuzzMatrixMarket(std::string_view input) {
  if (input.empty()) return;
  std::optional<DType> dtype;
  if (const auto pick = static_cast<uint8_t>(input[0]); pick < kDTypeCount)
    dtype = AllDTypes()[pick];
  for (const Tensor& tensor : Checked(ReadArrays(input.substr(1), "x.mtx", {dtype}))) {
    if (tensor.spec.rank() != 2 || tensor.spec.elements() > 1000 ||
        KindOf(tensor.spec.dtype) == DTypeKind::kTinyFloat)
      continue;
    InsistOnSame(ReadArrays(Saved<formats::WriteMatrixMarket>(tensor), "x", {tensor.spec.dtype}),
                 tensor, "a matrix changes when it is saved as Matrix Market");
  }
}

Seeds MatrixMarketSeeds() {
  Seeds seeds;
  for (const char* text :
       {"array real general\n% x\n2 1\n1.5\n-2e3\n", "array integer skew-symmetric\n3 3\n1\n2\n3\n",
        "coordinate pattern symmetric\r\n3 3 2\r\n2 1\r\n3 3\r\n",
        "coordinate integer general\n2 3 3\n1 1 100\n1 1 27\n2 3 -1\n",
        "coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3\n"}) {
    for (const char dtype : {1, 20, 64})
      seeds.push_back(dtype + std::string("%%MatrixMarket matrix ") + text);
  }
  return seeds;
}

Seeds SafetensorsSeeds() {
  Seeds seeds;
  for (const DType dtype : {DType::kBool, DType::kBfloat16, DType::kHifloat8})
    seeds.push_back(Saved<formats::WriteSafetensors>(EdgeValues(dtype, {3, 2}, 1)));
  const std::string header = R"({"b":{"dtype":"I16","shape":[],"data_offsets":[2,4]},)"
                             R"("a":{"dtype":"U8","shape":[1,2],"data_offsets":[0,2]}})";
  seeds.push_back(static_cast<char>(header.size()) + std::string(7, '\0') + header + "1234");
  return seeds;
}

void FuzzVecs(std::string_view input) {
  for (const char* path : {"x.fvecs", "x.bvecs"}) Checked(ReadArrays(input, path));
}

Seeds VecsSeeds() {
  return {std::string("\2\0\0\0abcdefgh\2\0\0\0ijklmnop", 24), std::string("\1\0\0\0a", 5)};
}

// A 4 by 4 matrix in each of SciPy's formats.
std::vector<Members> SparseMatrices() {
  const auto array = [](const Shape& shape, const std::vector<double>& values) {
    return Saved<formats::WriteNpy>(Make(DType::kInt32, shape, values));
  };
  const std::string three = array({3}, {0, 3, 3});
  const std::string starts = array({5}, {0, 1, 1, 3, 3});
  std::vector<Members> matrices = {
      {{"format", "\ncsr"}, {"data", three}, {"indices", three}, {"indptr", starts}},
      {{"format", "\ncsc"}, {"data", three}, {"indices", three}, {"indptr", starts}},
      {{"format", "\ncoo"}, {"data", three}, {"row", three}, {"col", three}},
      {{"format", "\ndia"}, {"data", array({1, 2}, {5, 6})}, {"offsets", array({1}, {-1})}},
      {{"format", "\nbsr"},
       {"data", array({1, 2, 2}, {1, 2, 3, 4})},
       {"indices", array({1}, {1})},
       {"indptr", array({3}, {0, 0, 1})}}};
  for (Members& matrix : matrices) matrix["shape"] = array({2}, {4, 4});
  return matrices;
}

Seeds NpzSeeds() {
  const Members arrays = {{"a", NpySeeds()[4]}, {"b", NpySeeds()[17]}};
  return {Zipped(arrays, ZIP_CM_STORE), Zipped(arrays, ZIP_CM_DEFLATE),
          Zipped(SparseMatrices()[0], ZIP_CM_DEFLATE)};
}

// A zip file's checksums would stop nearly every mutation, so this has the arrays without one, as
// NAME=BYTES with "&&" between them.
void FuzzSparse(std::string_view input) {
  Members members;
  for (const absl::string_view member : absl::StrSplit(std::string(input), "&&")) {
    const size_t equals = member.find('=');
    members.emplace(member.substr(0, equals), member.substr(equals + 1));
  }
  std::vector<std::unique_ptr<formats::Source>> sources;
  const auto open = [&](const char* name) {
    return sources.emplace_back(formats::InMemory(members[name]))->From(0);
  };
  Checked(UnlessRefused([&] { return std::vector{formats::ReadScipySparse(open, kFuzzLimit)}; }));
}

Seeds SparseSeeds() {
  Seeds seeds;
  for (const Members& matrix : SparseMatrices()) {
    std::string& seed = seeds.emplace_back();
    for (const auto& [name, bytes] : matrix) absl::StrAppend(&seed, name, "=", bytes, "&&");
  }
  return seeds;
}

// The input is read as it is, and again under gzip, which must change nothing.
void FuzzGzip(std::string_view input) {
  const std::vector<Tensor> plain = Checked(ReadArrays(input, "x"));
  const std::vector<Tensor> packed = ReadArrays(Gzipped(std::string(input)), "x");
  Insist(
      formats::StartsAsGzip(input) ? packed.empty() : std::ranges::equal(plain, packed, SameAnswer),
      "gzip changes what is read");
}

Seeds GzipSeeds() {
  Seeds seeds = {Gzipped("1,2\n") + Gzipped("3,4\n")};
  for (const std::string& file :
       {NpySeeds()[16], NpzSeeds()[1], SafetensorsSeeds().back(), MatrixMarketSeeds()[0].substr(1),
        TextSeeds()[0].substr(2), std::string("# name: A\n# type: matrix\n 1 2\n")})
    seeds.insert(seeds.end(), {file, Gzipped(file)});
  return seeds;
}

}  // namespace

std::vector<FuzzTarget> FileTargets() {
  return {
      {"npy", FuzzNpy, NpySeeds},
      {"text", FuzzText, TextSeeds},
      {"mtx", FuzzMatrixMarket, MatrixMarketSeeds},
      {"safetensors", [](std::string_view input) { Checked(ReadArrays(input, "x.safetensors")); },
       SafetensorsSeeds},
      {"vecs", FuzzVecs, VecsSeeds},
      {"npz", [](std::string_view input) { Checked(ReadArrays(input, "x.npz")); }, NpzSeeds},
      {"sparse", FuzzSparse, SparseSeeds},
      {"gzip", FuzzGzip, GzipSeeds}};
}

}  // namespace linalgd::test
