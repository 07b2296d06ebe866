#include "core/job.h"

#include <array>
#include <charconv>

#include "absl/strings/str_cat.h"

namespace linalgd {

const char* TypeName(const AttributeValue& value) {
  constexpr std::array kNames = {"flag", "integer", "text", "integers", "real"};
  return kNames.at(value.index());
}

std::string ToString(const AttributeValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<int64_t>(&value)) return absl::StrCat(*integer);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* real = std::get_if<double>(&value)) {
    std::array<char, 32> text;
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), *real).ptr};
  }
  return ToString(std::get<Shape>(value));
}

const char* Name(Priority priority) {
  return priority == Priority::kHigh ? "high" : priority == Priority::kLow ? "low" : "normal";
}

Clock::time_point DeadlineAfter(Seconds timeout) {
  constexpr std::chrono::years kAsGoodAsForever{10};
  if (!(timeout < kAsGoodAsForever)) return Clock::time_point::max();
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::max(timeout, Seconds{}));
}

}  // namespace linalgd
