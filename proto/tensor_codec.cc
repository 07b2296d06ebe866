#include "core/elements.h"
#include "proto/codec.h"

namespace linalgd::wire {
namespace {

static_assert(v1::DType_MAX == kDTypeCount &&
              int{v1::DTYPE_FLOAT32} == static_cast<int>(DType::kFloat32));

template <typename Message>
absl::StatusOr<TensorSpec> DecodeSpec(const Message& message) {
  LINALGD_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(message.dtype()));
  TensorSpec spec{dtype, {message.shape().begin(), message.shape().end()}};
  LINALGD_RETURN_IF_ERROR(Validate(spec));
  return spec;
}

template <typename Message>
void EncodeSpec(const TensorSpec& spec, Message* message) {
  message->set_dtype(static_cast<v1::DType>(spec.dtype));
  message->mutable_shape()->Add(spec.shape.begin(), spec.shape.end());
}

template <typename T>
absl::StatusOr<Tensor> FromList(const TensorSpec& spec, const char* field,
                                const google::protobuf::RepeatedField<T>& list) {
  if (HoldsDoubles(spec.dtype) != std::is_same_v<T, double>) {
    return Fail(Reason::kBadDtype, "the elements are in '", field, "'; expected ",
                HoldsDoubles(spec.dtype) ? "'floats'" : "'ints' or 'uints'", " for ",
                Name(spec.dtype));
  }
  if (list.size() != NumberCount(spec)) {
    return Fail(Reason::kBadShape, "'", field, "' has ", list.size(), " entries; expected ",
                NumberCount(spec), " for ", ToString(spec));
  }
  LINALGD_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(spec));
  for (int i = 0; i < list.size(); ++i) {
    if (!SetNumber(tensor, i, list[i])) {
      return Fail(Reason::kBadDtype, "entry ", i, " of '", field, "' is ", list[i],
                  "; expected a value that fits ", Name(spec.dtype));
    }
  }
  return tensor;
}

}  // namespace

absl::StatusOr<DType> DecodeDType(v1::DType dtype) {
  if (dtype == v1::DTYPE_UNSPECIFIED) {
    return Fail(Reason::kBadDtype, "dtype is not set; expected one such as DTYPE_FLOAT32");
  }
  if (!v1::DType_IsValid(dtype))
    return Fail(Reason::kUnknownField, "unknown dtype number ", int{dtype});
  return static_cast<DType>(dtype);
}

absl::StatusOr<InputSource> DecodeTensor(v1::Tensor* message) {
  LINALGD_ASSIGN_OR_RETURN(TensorSpec spec, DecodeSpec(*message));
  const int forms = !message->data().empty() + !message->floats().empty() +
                    !message->ints().empty() + !message->uints().empty() + message->chunked();
  if (forms > 1) {
    return Fail(Reason::kBadRequest, "the tensor sets ", forms,
                " of data, floats, ints, uints and chunked; expected one");
  }
  if (message->chunked()) return spec;
  if (!message->floats().empty()) return FromList(spec, "floats", message->floats());
  if (!message->ints().empty()) return FromList(spec, "ints", message->ints());
  if (!message->uints().empty()) return FromList(spec, "uints", message->uints());
  return Tensor{std::move(spec), Bytes::Adopt(std::move(*message->mutable_data()))};
}

void EncodeTensor(const Tensor& tensor, Encoding encoding, ByteCursor* chunks,
                  v1::Tensor* message) {
  EncodeSpec(tensor.spec, message);
  if (encoding == Encoding::kList) {
    for (int64_t i = 0, count = NumberCount(tensor.spec); i < count; ++i) {
      const Number number = GetNumber(tensor, i);
      if (const auto* real = std::get_if<double>(&number)) message->add_floats(*real);
      if (const auto* integer = std::get_if<int64_t>(&number)) message->add_ints(*integer);
      if (const auto* natural = std::get_if<uint64_t>(&number)) message->add_uints(*natural);
    }
  } else if (chunks != nullptr && tensor.bytes.size() > 0) {
    message->set_chunked(true);
    chunks->Add(tensor.bytes);
  } else {
    *message->mutable_data() = tensor.bytes.chars();
  }
}

void EncodeChunk(ByteCursor& chunks, int64_t most, v1::Chunk* message) {
  message->set_data(chunks.Read(most));
  message->set_last(chunks.remaining() == 0);
}

absl::StatusOr<ResidentInfo> DecodeResident(const v1::ResidentTensor& message) {
  LINALGD_ASSIGN_OR_RETURN(TensorSpec spec, DecodeSpec(message));
  return ResidentInfo{message.id(),
                      std::move(spec),
                      {message.preloaded_names().begin(), message.preloaded_names().end()},
                      message.durable(),
                      message.tenant()};
}

void EncodeResident(const ResidentInfo& resident, v1::ResidentTensor* message) {
  message->set_id(resident.id);
  EncodeSpec(resident.spec, message);
  for (const std::string& name : resident.preloaded_names) message->add_preloaded_names(name);
  message->set_durable(resident.durable);
  if (!resident.tenant.empty()) message->set_tenant(resident.tenant);
}

absl::StatusOr<AttributeValue> DecodeAttribute(const v1::AttributeValue& message) {
  switch (message.value_case()) {
    case v1::AttributeValue::kFlag:
      return AttributeValue(message.flag());
    case v1::AttributeValue::kInteger:
      return AttributeValue(message.integer());
    case v1::AttributeValue::kText:
      return AttributeValue(message.text());
    case v1::AttributeValue::kIntegers:
      return AttributeValue(
          Shape(message.integers().values().begin(), message.integers().values().end()));
    case v1::AttributeValue::kReal:
      return AttributeValue(message.real());
    case v1::AttributeValue::VALUE_NOT_SET:
      break;
  }
  return Fail(Reason::kBadAttribute,
              "it has no value; expected flag, integer, text, integers or real");
}

void EncodeAttribute(const AttributeValue& value, v1::AttributeValue* message) {
  if (const auto* flag = std::get_if<bool>(&value)) message->set_flag(*flag);
  if (const auto* integer = std::get_if<int64_t>(&value)) message->set_integer(*integer);
  if (const auto* text = std::get_if<std::string>(&value)) message->set_text(*text);
  if (const auto* real = std::get_if<double>(&value)) message->set_real(*real);
  if (const auto* list = std::get_if<Shape>(&value)) {
    message->mutable_integers()->mutable_values()->Add(list->begin(), list->end());
  }
}

}  // namespace linalgd::wire
