// What all the readers share. They throw Error without the file's name, and with the line, if there
// is one, as its `index`; TensorFile puts both into the message. None of them is thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/status.h"

namespace linalgd::formats {

// The most memory that a file may turn into.
struct Limit {
  // Throws TOO_LARGE. `what` is the subject of "takes more than the limit".
  [[noreturn]] void Exceeded(const std::string& what, const char* advice = "") const;
  // Uninitialised. It checks the shape and the limit before it takes any memory.
  Tensor Allocate(const TensorSpec& spec) const;

  int64_t bytes = std::numeric_limits<int64_t>::max();
  std::string name;  // The flag that sets it.
};

// Hears of whatever a reader left out or had to guess.
using Notes = std::function<void(int64_t line, const std::string& text)>;

// A file of named arrays.
class Archive {
 public:
  virtual ~Archive() = default;
  virtual const std::vector<std::string>& names() const = 0;
  // `dtype` is the user's word for what the array holds, where the file does not say.
  virtual Tensor Read(size_t index, std::optional<DType> dtype, const Limit& limit) = 0;
};

template <typename... Pieces>
[[noreturn]] void Refuse(Reason reason, const Pieces&... pieces) {
  throw Error(reason, absl::StrCat(pieces...));
}

template <typename... Pieces>
[[noreturn]] void RefuseLine(int64_t line, const Pieces&... pieces) {
  throw ToError(FailAt(line, Reason::kBadRequest, pieces...));
}

}  // namespace linalgd::formats
