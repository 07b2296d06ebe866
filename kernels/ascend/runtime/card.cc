#include "kernels/ascend/runtime/card.h"

namespace linalgd::ascend {
namespace {

// Clients try a job three times, so a few jobs that fault by themselves stay under this.
constexpr int kMaxFailuresInARow = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<Card>> Card::Open(std::shared_ptr<Runtime> runtime, int32_t id) {
  // This reference keeps the card's memory alive while workers' contexts come and go.
  LINALGD_RETURN_IF_ERROR(runtime->Check("aclrtSetDevice", runtime->aclrtSetDevice(id)));
  std::unique_ptr<Card> card(new Card(std::move(runtime), id));
  LINALGD_RETURN_IF_ERROR(card->Describe());
  LINALGD_ASSIGN_OR_RETURN(card->kernels_, KernelLibrary::Load(card->chip_));
  Card& self = *card;
  const auto allocate = [&self](int64_t size) -> absl::StatusOr<void*> {
    void* block = nullptr;
    LINALGD_RETURN_IF_ERROR(LINALGD_ACL(self, aclrtMalloc, &block, size, kHugePagesFirst));
    return block;
  };
  const auto free = [&self](void* block) { LINALGD_ACL(self, aclrtFree, block).IgnoreError(); };
  card->pool_.emplace(allocate, free, /*max_idle_bytes=*/card->memory_bytes_ / 4);
  return card;
}

absl::Status Card::Describe() {
  const char* chip = acl().aclrtGetSocName();
  chip_ = chip != nullptr ? chip : "";
  LINALGD_RETURN_IF_ERROR(
      LINALGD_ACL(*this, aclrtGetDeviceInfo, id_, kVectorCoreCount, &vector_cores_));
  LINALGD_RETURN_IF_ERROR(
      LINALGD_ACL(*this, aclrtGetDeviceInfo, id_, kCubeCoreCount, &cube_cores_));
  if (vector_cores_ < 1 || cube_cores_ < 1) {
    return Fail(Reason::kDeviceLost, "it reports ", cube_cores_, " cube and ", vector_cores_,
                " vector cores; expected some of each");
  }
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  LINALGD_RETURN_IF_ERROR(
      LINALGD_ACL(*this, aclrtGetMemInfo, kHighBandwidthMemory, &free_bytes, &total_bytes));
  memory_bytes_ = static_cast<int64_t>(free_bytes);
  return absl::OkStatus();
}

Card::~Card() {
  // Freeing needs the card to be current on this thread, which takes a second reference.
  const bool current = acl().aclrtSetDevice(id_) == 0;
  pool_.reset();
  if (current) acl().aclrtResetDevice(id_);
  acl().aclrtResetDevice(id_);
}

absl::Status Card::Check(const char* call, AclError error) {
  for (const int fatal :
       {kHeartbeatLost, kDeviceSetupFailed, kUncorrectableMemory, kHbmEccError, kDriverError}) {
    if (error == fatal) MarkLost();
  }
  return acl().Check(call, error);
}

void Card::RecordBatch(bool succeeded) {
  if (succeeded) {
    failures_in_a_row_ = 0;
  } else if (++failures_in_a_row_ >= kMaxFailuresInARow) {
    MarkLost();
  }
}

absl::Status Card::CheckNotLost() const {
  return lost_ ? Fail(Reason::kDeviceLost, "the card has had a hardware fault, or keeps failing")
               : absl::OkStatus();
}

}  // namespace linalgd::ascend
