// An operation's reference: its plain definition as a judge of results, and the cases that the
// self-test runs. The self-test, the audits and the tests all use it. It shares no arithmetic with
// the kernels, and it never fails a right result, however ill-conditioned or full of NaNs.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "core/cancel_token.h"
#include "core/job.h"
#include "kernels/ops/values.h"

namespace linalgd {

// Of several verdicts on parts of one result, the greatest is the verdict on the whole.
enum class Verdict : uint8_t {
  kSkipped,  // The definition allows any answer here, as after an overflow.
  kPass,
  kFail,
};

inline Verdict PassIf(bool right) { return right ? Verdict::kPass : Verdict::kFail; }

// Chooses the parts of a result that are judged. One thread uses it.
class Sampler {
 public:
  static constexpr int64_t kEverything = std::numeric_limits<int64_t>::max();

  // `work` is roughly how many elements a judge may read. Equal seeds choose equal parts. Once the
  // token, which outlives this, is cancelled, or a long judgement has passed the deadline, verdicts
  // come quickly and mean nothing.
  explicit Sampler(int64_t work = kEverything, uint64_t seed = 0,
                   const CancelToken* cancel_token = nullptr,
                   Clock::time_point deadline = Clock::time_point::max())
      : work_(work), random_(seed), cancel_token_(cancel_token), deadline_(deadline) {}

  bool cancelled() const {
    return expired_ || (cancel_token_ != nullptr && cancel_token_->cancelled());
  }

  // Judges positions 0 to `count` - 1, which take `work_each`. If that is too much work, it judges
  // the last, where kernels have their tails, and one from each of a number of equal spans. Calls
  // may nest, and the inner ones then share out the work of one position.
  template <typename Judge>
  Verdict Each(int64_t count, int64_t work_each, const Judge& judge) {
    if (count == 0) return Verdict::kPass;
    const int64_t whole = work_;
    const int64_t chosen = std::clamp<int64_t>(whole / std::max<int64_t>(work_each, 1),
                                               std::min<int64_t>(count, 2), count);
    if (whole != kEverything) work_ = whole / chosen;
    const int64_t span = chosen < count ? (count - 1) / (chosen - 1) : 1;
    Verdict verdict = Verdict::kSkipped;
    for (int64_t i = 0; i < chosen && verdict != Verdict::kFail && !cancelled(); ++i) {
      const int64_t position = i * span + (chosen < count ? random_.Below(span) : 0);
      verdict = std::max(verdict, judge(i + 1 < chosen ? position : count - 1));
      Spend(work_each);
    }
    work_ = whole;
    return verdict;
  }

  // For a judgement that cannot be made of a sample.
  bool Affords(int64_t work) const { return work <= work_; }

  // Counts work toward the next look at the clock, and says whether to go on.
  bool Spend(int64_t work) {
    work_since_clock_read_ += work;
    if (work_since_clock_read_ >= kWorkPerClockRead) {
      work_since_clock_read_ = 0;
      expired_ = Clock::now() >= deadline_;
    }
    return !cancelled();
  }

 private:
  static constexpr int64_t kWorkPerClockRead = 1 << 20;

  int64_t work_;
  Random random_;
  const CancelToken* cancel_token_;
  Clock::time_point deadline_;
  int64_t work_since_clock_read_ = 0;
  bool expired_ = false;
};

// A step that has run without a fault. Its attributes are complete.
struct FinishedStep {
  const Attributes& attributes;
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;
};

struct TestCase {
  Attributes attributes;
  std::vector<Tensor> inputs;
  std::optional<int64_t> fault_index;  // Set if it must fail, with this index.
};

struct Reference {
  // Seeded, so every run is the same. The quick cases run at every start: they should reach each
  // path of each kernel, and take a millisecond or so. It throws Error if memory runs out.
  std::function<std::vector<TestCase>(DType dtype, bool thorough)> cases;
  std::function<Verdict(const FinishedStep&, Sampler&)> judge;
  bool exact = false;  // There is one right answer, but for the sign and payload of a NaN.
};

}  // namespace linalgd
