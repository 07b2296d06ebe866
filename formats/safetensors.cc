#include "formats/safetensors.h"

#include <algorithm>

#include "core/safetensors_dtype.h"
#include "nlohmann/json.hpp"

namespace linalgd::formats {
namespace {

using Json = nlohmann::json;

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr const char* kMetadata = "__metadata__";

// The dtype that the format means by its name. Those that borrow a name come later in the list.
std::optional<DType> FromSafetensors(const std::string& stored) {
  const auto all = AllDTypes();
  const auto* dtype = std::ranges::find(all, stored, SafetensorsDType);
  return dtype != all.end() ? std::optional(*dtype) : std::nullopt;
}

bool BorrowsAName(DType dtype) { return FromSafetensors(SafetensorsDType(dtype)) != dtype; }

// The library would turn 1.5 and 2^63 into other numbers.
std::optional<Shape> ToSizes(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) return std::nullopt;
  Shape sizes;
  for (const Json& size : *list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() >> 62 != 0) return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

std::string StringAt(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

class Safetensors : public Archive {
 public:
  Safetensors(Source& source, const Limit& limit) : source_(source) {
    const Json header = ParseJson(limit);
    for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
      if (name == kMetadata) {
        true_dtype_ = ParseDType(StringAt(entry, "dtype"));
        continue;
      }
      const std::optional<Shape> shape = ToSizes(entry, "shape");
      const std::optional<Shape> range = ToSizes(entry, "data_offsets");
      if (!shape || !range || range->size() != 2 || range->front() > range->back()) {
        Refuse(Reason::kBadRequest,
               "the safetensors header lacks a valid shape or data_offsets for ", Quoted(name));
      }
      entries_.push_back({name, StringAt(entry, "dtype"), *shape, range->front(), range->back()});
    }
    std::ranges::sort(entries_, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
    int64_t end = 0;
    for (const Entry& entry : entries_) {
      if (entry.begin != std::exchange(end, entry.end)) {
        Refuse(Reason::kBadRequest, "the data of ", Quoted(entry.name),
               " does not start where the tensor before it ends");
      }
      names_.push_back(entry.name);
    }
    file_bytes_ = data_offset_ + end;
  }

  const std::vector<std::string>& names() const override { return names_; }

  Tensor Read(size_t index, std::optional<DType> /*dtype*/, const Limit& limit) override {
    const Entry& entry = entries_[index];
    const TensorSpec spec{DTypeOfEntry(entry), entry.shape};
    ThrowIfFailed(Validate(spec));
    if (spec.bytes() != entry.end - entry.begin) {
      Refuse(Reason::kBadRequest, ToString(spec), " needs ", spec.bytes(),
             " bytes, and its data_offsets give it ", entry.end - entry.begin);
    }
    Tensor tensor = limit.Allocate(spec);
    if (source_.ReadAt(data_offset_ + entry.begin, tensor.bytes.data(), spec.bytes()) <
        spec.bytes())
      RefuseLength();
    // Only now, since it unpacks all of a gzip file.
    if (!length_checked_ && ReadString(source_.From(file_bytes_ - 1), 2).size() != 1)
      RefuseLength();
    length_checked_ = true;
    return tensor;
  }

 private:
  struct Entry {
    std::string name;
    std::string dtype;
    Shape shape;
    int64_t begin;
    int64_t end;
  };

  Json ParseJson(const Limit& limit) {
    const Stream in = source_.From(0);
    uint64_t length = 0;
    in(&length, kLengthBytes);
    // The upper bound is the format's. Parsed, JSON can take 64 times its length.
    const uint64_t most = std::clamp<int64_t>(limit.bytes / 64, 1 << 20, 100'000'000);
    if (length > most) {
      Refuse(Reason::kBadRequest, "it starts with ", length,
             "; expected the length of a safetensors header, at most ", most);
    }
    const std::string text = ReadString(in, static_cast<int64_t>(length));
    if (text.size() < length)
      Refuse(Reason::kBadRequest, "the file is truncated inside its safetensors header");
    Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!header.is_object())
      Refuse(Reason::kBadRequest, "the safetensors header is not a JSON object");
    data_offset_ = kLengthBytes + std::ssize(text);
    return header;
  }

  DType DTypeOfEntry(const Entry& entry) const {
    if (entries_.size() == 1 && true_dtype_ && SafetensorsDType(*true_dtype_) == entry.dtype)
      return *true_dtype_;
    if (const std::optional<DType> dtype = FromSafetensors(entry.dtype)) return *dtype;
    Refuse(Reason::kBadDtype, "the tensor's dtype is ", Quoted(entry.dtype),
           "; expected BOOL, an integer, F8_E4M3, F8_E5M2, F8_E8M0, F16, BF16, F32, F64 or C64");
  }

  [[noreturn]] void RefuseLength() const {
    Refuse(Reason::kBadRequest,
           "the file is truncated, or has more bytes after its data; expected ", file_bytes_,
           " bytes");
  }

  Source& source_;
  std::vector<Entry> entries_;
  std::vector<std::string> names_;
  std::optional<DType> true_dtype_;
  int64_t data_offset_ = 0;
  int64_t file_bytes_ = 0;
  bool length_checked_ = false;
};

}  // namespace

bool StartsAsSafetensors(std::string_view head) {
  return head.size() > kLengthBytes && head.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

std::unique_ptr<Archive> OpenSafetensors(Source& source, const Limit& limit) {
  return std::make_unique<Safetensors>(source, limit);
}

void WriteSafetensors(const Tensor& tensor, std::ostream& out) {
  const DType dtype = tensor.spec.dtype;
  Json header;
  header["data"] = {{"dtype", SafetensorsDType(dtype)},
                    {"shape", tensor.spec.shape},
                    {"data_offsets", Shape{0, tensor.bytes.size()}}};
  if (BorrowsAName(dtype)) header[kMetadata]["dtype"] = Name(dtype);
  std::string text = header.dump();
  text.append(-text.size() % kLengthBytes, ' ');
  const uint64_t length = text.size();
  out.write(reinterpret_cast<const char*>(&length), kLengthBytes) << text << tensor.bytes.chars();
}

}  // namespace linalgd::formats
