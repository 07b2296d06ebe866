// A thread that accepts calls and runs their reactions.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <semaphore>
#include <thread>
#include <vector>

#include "server/rpc/call.h"
#include "server/rpc/parse_thread.h"

namespace linalgd {

class Poller {
 public:
  // Make it once the server has started.
  Poller(grpc::AsyncGenericService& service, std::unique_ptr<grpc::ServerCompletionQueue> queue,
         Router router);

  // Call it once the server has shut down. Waits for every call to end.
  void Join();

 private:
  friend class Call;

  using Taken = Call::Taken;

  void Run();
  bool Take(Taken& taken);  // Without waiting.
  bool HandleRound();       // False once no event was waiting.
  void Defer(Call::Event& event);
  void AwaitCall();
  void Handle(Call::Event& event, bool ok);

  grpc::AsyncGenericService& service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  const Router router_;
  int64_t calls_ = 0;  // With the one that is awaited.
  std::vector<Call::Event*> deferred_;
  bool just_woken_ = false;
  std::binary_semaphore no_calls_{0};
  ParseThread parse_thread_;
  std::jthread thread_;
};

}  // namespace linalgd
