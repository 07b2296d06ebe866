#include <iomanip>
#include <sstream>

#include "tests/ascend/standin/standin.h"

namespace linalgd::standin {

int64_t CoreCounters::loaded_bytes(int64_t least_allocation) const {
  int64_t total = 0;
  for (auto source = loads.lower_bound(least_allocation); source != loads.end(); ++source)
    total += source->second;
  return total;
}

std::string ToString(const Counters& counters) {
  std::ostringstream text;
  text << "The last batch had " << counters.launches << " launches.\n";
  const auto row = [&](const std::string& core, const auto&... cells) {
    text << std::left << std::setw(10) << core << std::right;
    ((text << std::setw(17) << cells), ...) << '\n';
  };
  row("core", "bytes loaded", "bytes stored", "multiply-adds", "instructions", "scalar accesses");
  for (const auto& [core, counts] : counters.cores) {
    row((core.first == CoreKind::kCube ? "cube " : "vector ") + std::to_string(core.second),
        counts.loaded_bytes(), counts.stored_bytes, counts.multiply_adds, counts.instructions,
        counts.scalar_accesses);
  }
  return text.str();
}

}  // namespace linalgd::standin
