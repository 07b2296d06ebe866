// Parses a request of the Linalg service within the queue's memory.
#pragma once

#include "server/engine/engine.h"
#include "server/rpc/parsing.h"

namespace linalgd {

// Fills `request` from bytes that have been screened, or fails as their screening did. Keep the
// lease as long as the request.
inline absl::StatusOr<Lease> ParseRequest(grpc::ByteBuffer& bytes, const wire::Screening& screening,
                                          google::protobuf::Message& request, Engine& engine,
                                          const Tenant& tenant) {
  // A listed integer takes eight bytes in the message, and as many again while its list grows.
  constexpr int64_t kBytesPerInteger = 16;
  constexpr int64_t kFreeIntegers = 1 << 14;
  LINALGD_RETURN_IF_ERROR(screening.status);
  absl::StatusOr<Lease> lease =
      screening.listed_integers > kFreeIntegers
          ? engine.Borrow(tenant, kBytesPerInteger * screening.listed_integers)
          : Lease();
  if (!lease.ok())
    return InContext(lease.status(), "to parse its lists of integers, which raw bytes would avoid");
  LINALGD_RETURN_IF_ERROR(ParseMessage(bytes, request));
  return lease;
}

}  // namespace linalgd
