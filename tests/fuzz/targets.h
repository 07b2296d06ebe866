// What the fuzzers drive: the parts of the product that read bytes from outside. Each target aborts
// if it finds a fault. They are not thread-safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linalgd::test {

struct FuzzTarget {
  const char* name;
  void (*run)(std::string_view input);
  std::vector<std::string> (*seeds)();
};

// Decoding, planning and running one request; and a stream's frames, through the real handler.
FuzzTarget JobTarget();
FuzzTarget StreamTarget();
// The token file's reader, and one target for each format of tensor files.
FuzzTarget TokenFileTarget();
std::vector<FuzzTarget> FileTargets();

inline std::vector<FuzzTarget> FuzzTargets() {
  std::vector<FuzzTarget> targets = FileTargets();
  targets.insert(targets.begin(), {JobTarget(), StreamTarget(), TokenFileTarget()});
  return targets;
}

// Aborts with the text unless it holds.
void Insist(bool holds, const char* what);

}  // namespace linalgd::test
