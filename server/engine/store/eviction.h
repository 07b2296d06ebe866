// Chooses the copies and tensors that must leave the store, before any does. Private to the store,
// whose lock is held for as long as it lives.
#pragma once

#include "server/engine/store/store.h"

namespace linalgd {

class Store::Eviction {
 public:
  // It aims to bring every tenant within its room, once `taker` has `bytes` more. With no taker,
  // they come out of the room that is shared.
  Eviction(Store& store, const Partition* taker, int64_t bytes);

  // Whether the bytes would then fit.
  bool suffices() const { return suffices_; }
  void CarryOut(Dropped& dropped);

 private:
  struct Holder {
    Partition* partition;
    int64_t bytes;
    std::list<Entry*>::iterator oldest;  // Of those not yet looked at.
  };
  struct Victim {
    Partition* partition;
    Entry* entry;
  };

  bool IsOver(const Holder& holder) const;
  Holder* NextToGive();
  void TakeCopies(Holder& holder);
  void TakeOldest(Holder& holder);
  void Credit(Holder& holder, int64_t bytes);

  Store& store_;
  std::vector<Holder> holders_;
  int64_t shared_excess_;  // Of the tenants that have no reserve.
  int64_t total_excess_;
  bool suffices_ = false;
  std::vector<HostCopy*> copies_;
  std::vector<Victim> victims_;
  std::map<Block*, int64_t> leaving_;  // How many of each block's tensors are victims.
  std::vector<Block*> freed_;
};

}  // namespace linalgd
