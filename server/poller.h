// A thread that accepts calls and runs their reactions.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "server/call.h"

namespace linalgd {

class Poller {
 public:
  // Make it once the server has started. When a reaction asks for the `chore`, it runs at once if
  // the poller was idle, and otherwise when no event is waiting or a few more have been handled.
  Poller(grpc::AsyncGenericService& service, std::unique_ptr<grpc::ServerCompletionQueue> queue,
         Router router, std::function<void()> chore);

  // Waits for the server to shut down and for every call to end.
  void Join() { thread_.join(); }

 private:
  friend class Call;

  struct Taken {
    Call::Event* event = nullptr;
    bool ok = false;
  };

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
  std::jthread thread_;
};

}  // namespace linalgd
