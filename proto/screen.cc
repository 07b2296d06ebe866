#include "proto/screen.h"

#include <map>
#include <utility>
#include <vector>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format.h"
#include "google/protobuf/wire_format_lite.h"
#include "linalgd/v1/linalgd.pb.h"

namespace linalgd::wire {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormat;
using google::protobuf::internal::WireFormatLite;

// Several times what a job at every limit needs.
constexpr int kMaxObjects = 32768;

// What a walk needs of a message's descriptor, whose own methods would take most of its time.
struct Schema {
  struct Field {
    const FieldDescriptor* descriptor = nullptr;  // Null if there is none of this number.
    WireFormatLite::WireType wire_type{};
    // Shapes and attributes' lists are short, and each byte of them would grow to eight.
    bool short_list = false;
    const Schema* message = nullptr;
    const google::protobuf::EnumDescriptor* enumeration = nullptr;
  };

  static const Schema& Of(const Descriptor& type) {
    thread_local std::map<const Descriptor*, Schema> schemas;
    const auto [found, added] = schemas.try_emplace(&type, Schema{&type});
    std::vector<Field>& fields = found->second.by_number;
    for (int i = 0; added && i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      fields.resize(std::max<size_t>(fields.size(), field.number() + 1));
      fields[field.number()] = {
          &field, WireFormat::WireTypeForFieldType(field.type()),
          field.is_repeated() && field.type() == FieldDescriptor::TYPE_INT64,
          field.message_type() != nullptr ? &Of(*field.message_type()) : nullptr,
          field.enum_type()};
    }
    return found->second;
  }

  const Descriptor* type;
  std::vector<Field> by_number;
};

class Screener {
 public:
  explicit Screener(google::protobuf::io::ZeroCopyInputStream& bytes) : in_(&bytes) {}

  Screening Run(int size, const Descriptor& type) && {
    static_cast<void>(in_.PushLimit(size));
    if (!Walk(Schema::Of(type), /*outermost=*/true)) {
      found_.status = objects_ > kMaxObjects
                          ? Fail(Reason::kTooLarge, "the request has over ", kMaxObjects,
                                 " sub-messages, strings and sizes; no valid job has as many")
                          : Unparsable(type);
    } else if (!found_.tag) {
      found_.tag = 0;  // proto3 leaves a zero out.
    }
    return std::move(found_);
  }

 private:
  // False if the bytes are malformed or too many objects. The request types do not nest in
  // themselves, so the recursion is as shallow as the schema.
  bool Walk(const Schema& schema, bool outermost) {
    while (in_.BytesUntilLimit() > 0) {
      const uint32_t tag = in_.ReadTag();
      const int number = WireFormatLite::GetTagFieldNumber(tag);
      // As in Protobuf, a field of the frame merges with itself and replaces any other.
      if (outermost && number != 1 && std::exchange(found_.frame_field, number) != number)
        found_.chunk = {};
      if (number < std::ssize(schema.by_number) && schema.by_number[number].descriptor != nullptr) {
        if (!WalkField(schema.by_number[number], tag, outermost)) return false;
        continue;
      }
      if (number == 0 || !WireFormatLite::SkipField(&in_, tag)) return false;
      if (found_.status.ok())
        NoteUnknown(absl::StrCat("field ", number, " in ", schema.type->full_name()));
    }
    return true;
  }

  bool WalkField(const Schema::Field& known, uint32_t tag, bool outermost) {
    const FieldDescriptor& field = *known.descriptor;
    const WireFormatLite::WireType wire_type = WireFormatLite::GetTagWireType(tag);
    if (wire_type != known.wire_type) {
      int size = 0;
      return field.is_packable() && wire_type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED &&
             in_.ReadVarintSizeAsInt(&size) && Count(known.short_list ? size / 10 : 0) &&
             SkipList(field, size);
    }
    if (!Count(known.short_list || wire_type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED ? 1 : 0))
      return false;
    if (wire_type == WireFormatLite::WIRETYPE_VARINT) {
      uint64_t value = 0;
      if (!in_.ReadVarint64(&value)) return false;
      if (outermost && field.number() == 1) found_.tag = value;
      if (field.containing_type() == chunk_type_) found_.chunk.last = value != 0;
      if (field.is_repeated()) ++found_.listed_integers;
      if (known.enumeration != nullptr && found_.status.ok() &&
          known.enumeration->FindValueByNumber(static_cast<int>(value)) == nullptr) {
        NoteUnknown(
            absl::StrCat("enum number ", static_cast<int>(value), " in ", field.full_name()));
      }
      return true;
    }
    if (wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED)
      return WireFormatLite::SkipField(&in_, tag);
    int size = 0;
    if (!in_.ReadVarintSizeAsInt(&size) || size > in_.BytesUntilLimit()) return false;
    if (field.containing_type() == chunk_type_)
      found_.chunk = {in_.CurrentPosition(), size, found_.chunk.last};
    if (known.message == nullptr) return in_.Skip(size);
    const auto outer_limit = in_.PushLimit(size);
    const bool well_formed = Walk(*known.message, /*outermost=*/false);
    in_.PopLimit(outer_limit);
    return well_formed;
  }

  bool SkipList(const FieldDescriptor& field, int size) {
    if (size > in_.BytesUntilLimit()) return false;
    if (field.type() == FieldDescriptor::TYPE_DOUBLE) return in_.Skip(size);
    const int rest = in_.BytesUntilLimit() - size;
    for (uint64_t value = 0; in_.BytesUntilLimit() > rest; ++found_.listed_integers) {
      if (!in_.ReadVarint64(&value)) return false;
    }
    return in_.BytesUntilLimit() == rest;
  }

  bool Count(int objects) { return (objects_ += objects) <= kMaxObjects; }

  void NoteUnknown(const std::string& what) {
    found_.status =
        Fail(Reason::kUnknownField, "unknown ", what, "; this server may be older than the client");
  }

  google::protobuf::io::CodedInputStream in_;
  const Descriptor* const chunk_type_ = v1::Chunk::descriptor();
  Screening found_;
  int objects_ = 0;
};

}  // namespace

Screening Screen(google::protobuf::io::ZeroCopyInputStream& bytes, int size,
                 const Descriptor& type) {
  return Screener(bytes).Run(size, type);
}

absl::Status Unparsable(const Descriptor& type) {
  return Fail(Reason::kBadRequest, "the request's bytes do not parse; expected a ",
              type.full_name(), " with UTF-8 strings");
}

}  // namespace linalgd::wire
