// Runs requests, and restores the handles that a server turns out to lack. Thread-safe.
//
// The repair is the same job again with the tensor inline (or its recipe ahead) and kept, because a
// separate upload might reach another replica. One call at a time repairs an id; the others retry.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "client/cpp/lowering.h"
#include "client/cpp/transport.h"

namespace linalgd::sdk {

class Repairer {
 public:
  // The transport must be closed before this is destroyed.
  Repairer(Transport& transport, bool affinity) : transport_(transport), affinity_(affinity) {}

  void Run(Request request, Clock::time_point deadline, Transport::Done done);

 private:
  struct Call;
  using CallRef = std::shared_ptr<Call>;

  void Attempt(const CallRef& call, Clock::duration delay);
  void Answered(const CallRef& call, Outcome outcome);
  void Repair(const CallRef& call, Error missing);
  bool FetchOneRecipe(const CallRef& call);
  void ReleaseClaims(Call& call);

  Transport& transport_;
  const bool affinity_;
  std::mutex mutex_;
  std::set<std::string> claimed_ids_;
};

}  // namespace linalgd::sdk
