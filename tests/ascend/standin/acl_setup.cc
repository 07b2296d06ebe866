// The runtime's life, cards, contexts and errors.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <utility>

#include "tests/ascend/standin/call.h"

namespace linalgd::standin {
namespace {

std::string Setting(const std::string& name, const char* otherwise) {
  const char* value = std::getenv(("ACL_STANDIN_" + name).c_str());
  return value != nullptr ? value : otherwise;
}

void Configure(Machine& machine) {
  machine.cards.assign(std::stoul(Setting("DEVICES", "2")), {});
  machine.chip = Setting("CHIP", "Ascend910B4");
  machine.cube_cores = std::stoll(Setting("CORES", "3"));
  machine.can_abort = Setting("NO_ABORT", "").empty();
  machine.card_bytes = std::stoll(Setting("MEMORY", "1073741824"));
  machine.delay = std::chrono::microseconds(std::stoll(Setting("DELAY_US", "0")));
  machine.trace = Setting("TRACE", "").empty()
                      ? std::nullopt
                      : std::optional("card stream task begin_us end_us bytes\n");
  const std::string fault = Setting("FAULT", "");
  if (fault.empty()) return;
  constexpr std::array<std::string_view, 5> kNames = {"refusal", "memory", "kernel", "hang",
                                                      "card"};
  const auto* kind = std::ranges::find(kNames, fault.substr(0, fault.find(':')));
  if (kind == kNames.end()) throw std::invalid_argument("ACL_STANDIN_FAULT has an unknown kind");
  machine.fault = static_cast<Fault>(kind - kNames.begin());
  machine.calls_until_fault = std::stoll(fault.substr(kind->size() + 1));
}

int CheckCard(const Call& call, int64_t card) {
  if (call.status() != kOk) return call.status();
  return card >= 0 && card < std::ssize(call.machine.cards)
             ? kOk
             : call.Refuse("no such card", kBadDevice);
}

bool InUse(const Machine& machine, int card) {
  return std::ranges::any_of(machine.contexts,
                             [&](const auto& entry) { return entry.second->card == card; }) ||
         machine.cards[card].allocated > 0;
}

}  // namespace

extern "C" {

int aclInit(const char* /*config*/) {
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  if (std::exchange(machine.initialized, true)) return kRepeatedInit;
  Configure(machine);
  return kOk;
}

int aclFinalize() {
  const Call call("aclFinalize", Needs::kRuntime);
  if (call.status() != kOk) return call.status();
  Machine& machine = call.machine;
  const auto open_cards =
      static_cast<size_t>(std::ranges::count_if(machine.cards, &Card::references));
  const size_t violations = machine.violations.size();
  size_t leaks = 0;
  for (const auto& [count, what] : {std::pair{machine.blocks.size(), " blocks"},
                                    {machine.events.size(), " events"},
                                    {machine.streams.size(), " streams"},
                                    {machine.contexts.size(), " contexts"},
                                    {open_cards, " cards"}}) {
    if (count > 0) machine.Violation(kOk, "leak: " + std::to_string(count) + what);
    leaks += count;
  }
  if (!Setting("COUNTERS", "").empty()) std::cerr << ToString(machine.last_batch);
  if (!Setting("REPORT", "").empty())
    std::cerr << "ACL stand-in: " << violations << " violations, " << leaks << " leaks\n";
  if (machine.trace) std::ofstream(Setting("TRACE", "")) << *machine.trace;
  machine.initialized = false;
  return kOk;
}

const char* aclGetRecentErrMsg() {
  thread_local std::string last_read;
  last_read = std::exchange(ThisThread().message, {});
  return last_read.empty() ? nullptr : last_read.c_str();
}

int aclrtGetLastError(int /*level*/) { return std::exchange(ThisThread().last_error, kOk); }

const char* aclrtGetSocName() { return Machine::Get().chip.c_str(); }

int aclrtGetDeviceCount(uint32_t* count) {
  const Call call("aclrtGetDeviceCount", Needs::kRuntime);
  if (call.status() == kOk) *count = call.machine.cards.size();
  return call.status();
}

int aclrtSetDevice(int32_t card) {
  const Call call("aclrtSetDevice", Needs::kRuntime);
  if (const int status = CheckCard(call, card); status != kOk) return status;
  ++call.machine.cards[card].references;
  ThisThread().context = nullptr;
  ThisThread().card = card;
  return kOk;
}

int aclrtResetDevice(int32_t card) {
  const Call call("aclrtResetDevice", Needs::kRuntime);
  if (const int status = CheckCard(call, card); status != kOk) return status;
  int& references = call.machine.cards[card].references;
  if (references == 0) return call.Refuse("the card was not set");
  if (references == 1 && InUse(call.machine, card))
    return call.Refuse("the card still has contexts or memory");
  if (--references == 0 && ThisThread().card == card) ThisThread().card = -1;
  return kOk;
}

int aclrtGetDeviceInfo(uint32_t card, int attribute, int64_t* value) {
  const Call call("aclrtGetDeviceInfo", Needs::kRuntime);
  if (const int status = CheckCard(call, card); status != kOk) return status;
  if (attribute != 102 && attribute != 201)
    return call.Refuse("only the numbers of cores are known");
  *value = call.machine.cube_cores * (attribute == 201 ? 2 : 1);
  return kOk;
}

int aclrtCreateContext(void** handle, int32_t card) {
  const Call call("aclrtCreateContext", Needs::kRuntime);
  if (const int status = CheckCard(call, card); status != kOk) return status;
  if (call.machine.cards[card].dead) return call.Fail(kHeartbeatLost);
  auto context = std::make_unique<Context>(Context{.card = card});
  ThisThread().context = *handle = context.get();
  ThisThread().card = card;
  call.machine.contexts[*handle] = std::move(context);
  return kOk;
}

int aclrtDestroyContext(void* handle) {
  const Call call("aclrtDestroyContext", Needs::kRuntime);
  if (call.status() != kOk) return call.status();
  const auto inside = [&](const auto& entry) { return entry.second->context == handle; };
  if (std::ranges::any_of(call.machine.streams, inside) ||
      std::ranges::any_of(call.machine.events, inside)) {
    return call.Refuse("the context still has streams or events");
  }
  if (call.machine.contexts.erase(handle) == 0) return call.Refuse("no such context");
  if (ThisThread().context == handle) ThisThread() = {};
  return kOk;
}

}  // extern "C"

}  // namespace linalgd::standin
