// What a client asks for and what it gets back. Plain values, not yet checked: the engine's plan
// does that.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tensor.h"

namespace linalgd {

inline constexpr int kMaxSteps = 256;
inline constexpr int kMaxInputs = 256;  // Also the most names to return, and to keep.
inline constexpr int kMaxNameBytes = 64;

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

using AttributeValue = std::variant<bool, int64_t, std::string, std::vector<int64_t>, double>;
using Attributes = std::map<std::string, AttributeValue, std::less<>>;

// "flag", "integer", "text", "integers" or "real".
const char* TypeName(const AttributeValue& value);
std::string ToString(const AttributeValue& value);  // Values that differ print differently.

struct ResidentId {
  std::string value;
};

struct PreloadedName {
  std::string value;
};

// A TensorSpec alone declares a tensor whose bytes are still to come, in chunks.
using InputSource = std::variant<Tensor, TensorSpec, ResidentId, PreloadedName>;

struct Input {
  std::string name;
  InputSource source;
};

struct Step {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

enum class Encoding : uint8_t { kRaw, kList };

// It orders one tenant's jobs. The numbers are those of the wire's Priority.
enum class Priority : uint8_t { kNormal, kHigh, kLow };
const char* Name(Priority priority);  // "normal"

struct Job {
  std::vector<Input> inputs;
  std::vector<Step> steps;
  std::vector<std::string> returns;
  std::vector<std::string> keeps;
  Encoding encoding = Encoding::kRaw;
  Clock::time_point deadline = Clock::time_point::max();
  std::vector<std::string> durable;  // Those of `keeps` to write to disk.
  Priority priority = Priority::kNormal;
  std::string traceparent;  // A W3C trace context, or empty.
};

// Saturates, so that a huge or infinite timeout means no deadline.
Clock::time_point DeadlineAfter(Seconds timeout);

struct ResidentInfo {
  std::string id;
  TensorSpec spec;
  std::vector<std::string> preloaded_names;
  bool durable = false;
  std::string tenant;  // In a listing, its owner. Empty for the default tenant.
};

struct ResidentPage {
  std::vector<ResidentInfo> tensors;
  std::string next_page_token;  // Empty on the last page.
};

// All but the time in the queue are those of the job's whole batch.
struct Report {
  std::string device;
  bool fallback = false;
  int batch_size = 0;
  Seconds queue{};
  Seconds transfer{};
  Seconds kernel{};
  std::string job_id;
  std::vector<Seconds> steps;  // Each one's part of `kernel`.
  Seconds paused{};            // After its launch, while it gave way to other jobs.
};

struct Result {
  std::vector<Tensor> tensors;     // One for each of Job::returns.
  std::vector<ResidentInfo> kept;  // One for each of Job::keeps.
  Report report;
  std::vector<ResidentInfo> preloaded;  // What each of the job's preloaded names stood for.
};

}  // namespace linalgd
