#include "formats/npy.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/elements.h"
#include "core/float_format.h"
#include "core/strided.h"

namespace linalgd::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 1 << 16;
constexpr size_t kHeaderAlignment = 64;

struct Header {
  TensorSpec spec;
  bool big_endian = false;
  bool fortran_order = false;
};

// NumPy's code without its byte-order mark, such as "f4".
std::optional<std::string> TypeCode(DType dtype) {
  if (dtype == DType::kBfloat16 || dtype == DType::kComplex32) return std::nullopt;
  const auto code = [&](const char* letter) { return absl::StrCat(letter, ElementBytes(dtype)); };
  switch (KindOf(dtype)) {
    case DTypeKind::kBool:
      return code("b");
    case DTypeKind::kSigned:
      return code("i");
    case DTypeKind::kUnsigned:
      return code("u");
    case DTypeKind::kFloat:
      return code("f");
    case DTypeKind::kComplex:
      return code("c");
    case DTypeKind::kTinyFloat:
      break;
  }
  return std::nullopt;
}

// The text of `dictionary` between `opening` and the next `closing`.
std::optional<std::string> Between(const std::string& dictionary, const std::string& opening,
                                   const char* closing) {
  const size_t key = dictionary.find(opening);
  if (key == std::string::npos) return std::nullopt;
  const size_t begin = key + opening.size();
  const size_t end = dictionary.find_first_of(closing, begin);
  if (end == std::string::npos) return std::nullopt;
  return dictionary.substr(begin, end - begin);
}

DType FindDType(const std::string& descr, std::optional<DType> stated) {
  const std::string code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto all = AllDTypes();
  if (const auto* dtype = std::ranges::find(all, code, TypeCode); dtype != all.end()) return *dtype;
  // ml_dtypes has bare bytes for all its types, except that its float8_e5m2 is "f1".
  const auto is_saved_so = [&](DType dtype) {
    if (code == "f1") return dtype == DType::kFloat8E5m2;
    return !TypeCode(dtype) && ValuesPerElement(dtype) == 1 &&
           code == absl::StrCat("V", ElementBytes(dtype));
  };
  if (stated && is_saved_so(*stated)) return *stated;
  if (const auto* likely = std::ranges::find_if(all, is_saved_so); likely != all.end()) {
    Refuse(Reason::kBadDtype, "the array's dtype is ", Quoted(descr),
           ", which does not say what it holds; give linalgctl the type, as in --dtype ",
           Name(*likely), ", or save it as safetensors");
  }
  Refuse(Reason::kBadDtype, "the array's dtype is ", Quoted(descr),
         "; expected bool, an integer, float16, float32, float64 or complex64, so convert it with "
         "astype");
}

Header ParseHeader(const std::string& text, std::optional<DType> stated) {
  const std::string dictionary = absl::StrReplaceAll(text, {{" ", ""}, {"\"", "'"}});
  if (absl::StrContains(dictionary, "'descr':["))
    Refuse(Reason::kBadDtype, "the array has a structured dtype; expected plain numbers");
  const auto descr = Between(dictionary, "'descr':'", "'");
  const auto order = Between(dictionary, "'fortran_order':", ",}");
  const auto sizes = Between(dictionary, "'shape':(", ")");
  if (!descr || !sizes || (order != "True" && order != "False")) {
    Refuse(Reason::kBadRequest, "the .npy header ", Quoted(text),
           " lacks a descr, fortran_order or shape");
  }

  Header header;
  header.fortran_order = order == "True";
  header.big_endian = descr->starts_with('>');
  header.spec.dtype = FindDType(*descr, stated);
  for (const absl::string_view size : absl::StrSplit(*sizes, ',', absl::SkipEmpty())) {
    // Python 2 wrote long integers with a suffix.
    if (!absl::SimpleAtoi(absl::StripSuffix(size, "L"), &header.spec.shape.emplace_back()))
      Refuse(Reason::kBadShape, "the array's shape ", Quoted(*sizes), " is not 64-bit sizes");
  }
  return header;
}

std::string ReadHeaderText(const Stream& in) {
  const std::string start = ReadString(in, kMagic.size() + 2);
  if (start.size() < kMagic.size() + 2 || !StartsAsNpy(start))
    Refuse(Reason::kBadRequest, "not a .npy file: it does not start with NumPy's signature");
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3)
    Refuse(Reason::kBadRequest, ".npy version is ", version, "; expected 1, 2 or 3");
  uint32_t length = 0;
  in(&length, version == 1 ? 2 : 4);
  if (length > kMaxHeaderBytes) {
    Refuse(Reason::kBadRequest, "the .npy header has ", length, " bytes; at most ", kMaxHeaderBytes,
           " are allowed");
  }
  const std::string text = ReadString(in, length);
  if (text.size() < length)
    Refuse(Reason::kBadRequest, "the file is truncated inside its .npy header");
  return std::string(absl::StripAsciiWhitespace(text));
}

void SwapByteOrder(const Tensor& tensor) {
  const int64_t numbers = NumberCount(tensor.spec);
  if (numbers == 0) return;
  const int64_t width = tensor.bytes.size() / numbers;
  for (int64_t i = 0; i < numbers; ++i) {
    std::reverse(tensor.bytes.data() + i * width, tensor.bytes.data() + (i + 1) * width);
  }
}

Tensor FromFortranOrder(const Tensor& stored) {
  Shape strides = DenseStrides(Shape(stored.spec.shape.rbegin(), stored.spec.shape.rend()));
  std::ranges::reverse(strides);
  Tensor dense = ValueOrThrow(AllocateTensor(stored.spec));
  Gather(stored.bytes.data(), strides, dense);
  return dense;
}

}  // namespace

bool StartsAsNpy(std::string_view head) { return head.starts_with(kMagic); }

Tensor ReadNpy(const Stream& in, std::optional<DType> dtype, const Limit& limit) {
  const Header header = ParseHeader(ReadHeaderText(in), dtype);
  Tensor tensor = limit.Allocate(header.spec);
  if (const int64_t found = in(tensor.bytes.data(), tensor.bytes.size());
      found < tensor.bytes.size()) {
    Refuse(Reason::kBadRequest, "the file is truncated: it has ", found, " bytes of data, and ",
           ToString(tensor.spec), " needs ", tensor.bytes.size());
  }
  if (!ReadString(in, 1).empty()) {
    Refuse(Reason::kBadRequest, "the file has more bytes after its ", ToString(tensor.spec),
           "; expected exactly one array");
  }
  if (header.big_endian) SwapByteOrder(tensor);
  if (header.fortran_order && tensor.spec.rank() > 1) return FromFortranOrder(tensor);
  return tensor;
}

TensorSpec ReadNpySpec(const Stream& in) {
  return ParseHeader(ReadHeaderText(in), std::nullopt).spec;
}

void CheckFitsNpy(const TensorSpec& spec) {
  if (TypeCode(spec.dtype)) return;
  Refuse(Reason::kBadDtype, ".npy has no type for ", Name(spec.dtype),
         "; write it as .safetensors or as text");
}

void WriteNpy(const Tensor& tensor, std::ostream& out) {
  CheckFitsNpy(tensor.spec);
  std::string text = absl::StrCat(
      "{'descr': '<", *TypeCode(tensor.spec.dtype), "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(tensor.spec.shape, ", "), tensor.spec.rank() == 1 ? ",), }" : "), }");
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append((kHeaderAlignment - unpadded % kHeaderAlignment) % kHeaderAlignment, ' ');
  text += '\n';
  out << kMagic << '\x01' << '\0' << static_cast<char>(text.size() & 0xFF)
      << static_cast<char>(text.size() >> 8) << text << tensor.bytes.chars();
}

}  // namespace linalgd::formats
