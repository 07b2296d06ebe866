// What stands behind handles and symbols: an immutable graph of steps whose leaves are tensors and
// other handles. A computed handle keeps its part of the graph, to run again when a server lacks
// it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/growth.h"
#include "linalgd/job_builder.h"

namespace linalgd::sdk {

// Operands here are never views.
struct Node {
  std::string op;
  std::vector<Operand> inputs;
  Attributes attributes;
  int outputs = 1;
};

struct HandleFacts {
  std::string id;
  std::string preloaded;
  std::optional<TensorSpec> spec;
  std::optional<Operand> source;  // What restores it.
  uint64_t times_kept = 0;
  bool durable = false;                  // Once it is on disk it needs no source.
  std::string route;                     // Its base's, if it was computed with affinity on.
  std::shared_ptr<const Growth> growth;  // Set for an append, whose source is then its recipe.
  // The ids that preloaded names stood for when its source ran.
  std::map<std::string, std::string> versions;
};

struct HandleState {
  HandleFacts Read() const {
    const std::lock_guard lock(mutex);
    return facts;
  }

  mutable std::mutex mutex;
  HandleFacts facts;
};

using HandleRef = std::shared_ptr<HandleState>;

struct Request {
  std::vector<std::shared_ptr<const Node>> steps;
  std::vector<Operand> returns;
  std::vector<Handle> keeps;
  std::vector<Operand> kept_values;   // One for each of those.
  std::optional<HandleFacts> recipe;  // Set if it only computes this handle's source again.
  Priority priority = Priority::kNormal;
  std::string traceparent;
};

// The SDK's way into the public classes.
struct Access {
  static Handle NewHandle(HandleFacts facts);
  static const HandleRef& State(const Handle& handle) { return handle.state_; }
  static Request RequestOf(const JobBuilder& job) {
    return {job.steps_, job.returns_, job.keeps_, job.kept_values_};
  }
};

}  // namespace linalgd::sdk
