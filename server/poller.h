// A thread that accepts calls and runs their reactions.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <semaphore>
#include <thread>
#include <vector>

#include "server/call.h"
#include "server/side_thread.h"

namespace linalgd {

class Poller {
 public:
  // Make it once the server has started. When a reaction asks for the `chore`, it runs at once if
  // the poller was idle, and otherwise when no event is waiting or a few more have been handled.
  Poller(grpc::AsyncGenericService& service, std::unique_ptr<grpc::ServerCompletionQueue> queue,
         Router router, std::function<void()> chore);

  // Call it once the server has shut down. Waits for every call to end.
  void Join();

 private:
  friend class Call;

  using Taken = Call::Taken;

  void Run();
  bool Take(Taken& taken);  // Without waiting.
  bool HandleRound();       // False once no event was waiting.
  void RequestChore(Call::Event& done);
  void DoChore();
  void AwaitCall();
  void Handle(Call::Event& event, bool ok);

  grpc::AsyncGenericService& service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  const Router router_;
  const std::function<void()> chore_;
  int64_t calls_ = 0;  // With the one that is awaited.
  std::vector<Call::Event*> awaiting_chore_;
  bool just_woken_ = false;
  std::binary_semaphore no_calls_{0};
  SideThread side_thread_;
  std::jthread thread_;
};

}  // namespace linalgd
