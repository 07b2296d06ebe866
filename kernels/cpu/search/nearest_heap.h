// The k best points that one query has met so far. Not thread-safe.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace linalgd::cpu {

// The lower the cost the better, so it is a similarity negated.
struct Candidate {
  double cost;
  int64_t index;

  // NaN ranks last, and ties go to the lowest index.
  bool operator<(const Candidate& other) const {
    if (cost < other.cost) return true;
    if (cost > other.cost) return false;
    return std::isnan(cost) == std::isnan(other.cost) ? index < other.index : !std::isnan(cost);
  }
};

class NearestHeap {
 public:
  explicit NearestHeap(int64_t k) : k_(k) { heap_.reserve(k); }

  int64_t places() const { return k_; }
  int64_t size() const { return std::ssize(heap_); }

  // No point that costs more can enter.
  double bar() const {
    return std::ssize(heap_) < k_ || std::isnan(heap_.front().cost) ? INFINITY : heap_.front().cost;
  }

  // False if the heap stays as it was.
  bool Offer(const Candidate& candidate) {
    if (std::ssize(heap_) == k_) {
      if (!(candidate < heap_.front())) return false;
      std::pop_heap(heap_.begin(), heap_.end());
      heap_.pop_back();
    }
    heap_.push_back(candidate);
    std::push_heap(heap_.begin(), heap_.end());
    return true;
  }

  // Removes the worst, or gives nothing once the heap is empty.
  std::optional<Candidate> TakeWorst() {
    if (heap_.empty()) return std::nullopt;
    std::pop_heap(heap_.begin(), heap_.end());
    const Candidate worst = heap_.back();
    heap_.pop_back();
    return worst;
  }

 private:
  int64_t k_;
  std::vector<Candidate> heap_;  // The worst is at the front.
};

}  // namespace linalgd::cpu
