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
// The readers of files.
FuzzTarget NpyTarget();
FuzzTarget TextTarget();
FuzzTarget TokenFileTarget();

inline std::vector<FuzzTarget> FuzzTargets() {
  return {JobTarget(), StreamTarget(), NpyTarget(), TextTarget(), TokenFileTarget()};
}

// Aborts with the text unless it holds.
void Insist(bool holds, const char* what);

}  // namespace linalgd::test
