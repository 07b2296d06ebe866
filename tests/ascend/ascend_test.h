// The fixture for tests of the Ascend back end on the stand-in. A breach of the runtime's contract,
// or a leak, fails the test.
#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "kernels/ascend/ascend_device.h"
#include "tests/ascend/model/core.h"
#include "tests/engine/harness.h"

namespace linalgd::test {

inline constexpr std::array kChips = {"Ascend910B4", "Ascend950PR_9599"};

inline std::vector<std::unique_ptr<Device>> OpenCards(std::vector<int> ids) {
  return ValueOrThrow(ascend::OpenAscendDevices(std::move(ids), std::chrono::minutes(5)));
}

class AscendTest : public Harness {
 protected:
  // One of the stand-in's variables, for the cards opened from now on.
  void Set(const std::string& name, const std::string& value) {
    setenv(variables_.emplace_back("ACL_STANDIN_" + name).c_str(), value.c_str(), 1);
  }

  void TearDown() override {
    Harness::TearDown();
    EXPECT_THAT(standin::TakeViolations(), testing::IsEmpty());
    for (const std::string& name : variables_) unsetenv(name.c_str());
    model::TheSabotage() = {};
  }

 private:
  std::vector<std::string> variables_;
};

}  // namespace linalgd::test
