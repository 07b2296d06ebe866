// The only conversions between the wire's messages and core's values. Decoders check what is
// particular to the wire and leave the rest to the plan. They take their message by pointer and
// move its tensors' bytes out instead of copying them.
#pragma once

#include <cstdint>
#include <string>

#include "core/activity.h"
#include "core/byte_cursor.h"
#include "core/job.h"
#include "core/server_info.h"
#include "core/status.h"
#include "linalgd/v1/linalgd.pb.h"

namespace linalgd::wire {

inline constexpr int64_t kChunkBytes = 1 << 20;
inline constexpr int64_t kLeastMessageLimit = 1 << 16;
inline constexpr const char* kMessageLimitHeader = "linalgd-max-message-bytes";
inline constexpr const char* kTracesHeader = "linalgd-traces";

// --- Tensors and attributes (tensor_codec.cc)

absl::StatusOr<DType> DecodeDType(v1::DType dtype);
// A Tensor, or only its TensorSpec if it is chunked.
absl::StatusOr<InputSource> DecodeTensor(v1::Tensor* message);
// With `chunks`, the bytes are added to it instead of to the message.
void EncodeTensor(const Tensor& tensor, Encoding encoding, ByteCursor* chunks, v1::Tensor* message);

// Takes the next `most` bytes of `chunks`.
void EncodeChunk(ByteCursor& chunks, int64_t most, v1::Chunk* message);

absl::StatusOr<ResidentInfo> DecodeResident(const v1::ResidentTensor& message);
void EncodeResident(const ResidentInfo& resident, v1::ResidentTensor* message);

absl::StatusOr<AttributeValue> DecodeAttribute(const v1::AttributeValue& message);
void EncodeAttribute(const AttributeValue& value, v1::AttributeValue* message);

// --- Jobs and results (job_codec.cc)

absl::StatusOr<Job> DecodeJob(v1::Job* message);
absl::StatusOr<Job> DecodeJob(v1::SolveTriangularRequest* message);
absl::StatusOr<Job> DecodeJob(v1::ArgMinRequest* message);
// With `chunks`, the inline tensors' bytes are added to it instead of to the message.
void EncodeJob(const Job& job, ByteCursor* chunks, v1::Job* message);

// Chunked tensors are allocated and added to `chunks`, to be filled.
absl::StatusOr<Result> DecodeResult(v1::Result* message, ByteCursor& chunks);
void EncodeResult(const Result& result, Encoding encoding, v1::Result* message,
                  ByteCursor* chunks = nullptr);
void EncodeResult(const Result& result, Encoding encoding, v1::SolveTriangularResponse* message);
void EncodeResult(const Result& result, Encoding encoding, v1::ArgMinResponse* message);

// --- Errors (error_codec.cc)

Error DecodeError(const v1::Error& message);
// Cuts the error short where it must, so that it fits gRPC's trailers.
void EncodeError(const Error& error, v1::Error* message);

// The parts of a gRPC status.
struct StatusParts {
  int code = 0;
  std::string text;
  std::string details;
};
Error DecodeStatus(const StatusParts& status);
StatusParts EncodeStatus(const Error& error);

// --- The server's description (info_codec.cc)

// Leaves out what a later server has and this build cannot name.
ServerInfo DecodeServerInfo(const v1::ServerInfo& message);
void EncodeServerInfo(const ServerInfo& info, v1::ServerInfo* message);

ResidentPage DecodeResidentPage(const v1::ListTensorsResponse& message);
void EncodeResidentPage(const ResidentPage& page, v1::ListTensorsResponse* message);

Activity DecodeActivity(const v1::ListJobsResponse& message);
void EncodeActivity(const Activity& activity, v1::ListJobsResponse* message);

}  // namespace linalgd::wire
