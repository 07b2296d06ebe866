// Reads the W3C Trace Context header `traceparent`.
#pragma once

#include <string>
#include <string_view>

namespace linalgd {

// The 32 hexadecimal digits that name its trace, or none if it is malformed.
inline std::string TraceIdOf(std::string_view traceparent) {
  constexpr std::string_view kForm = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  constexpr std::string_view kDigits = "0123456789abcdef";
  if (traceparent.size() < kForm.size() || traceparent.starts_with("ff")) return {};
  // A later version may add fields.
  if (traceparent.size() > kForm.size() &&
      (traceparent.starts_with("00") || traceparent[kForm.size()] != '-'))
    return {};
  for (size_t i = 0; i < kForm.size(); ++i) {
    const bool is_digit = kDigits.find(traceparent[i]) != std::string_view::npos;
    if (kForm[i] == 'x' ? !is_digit : traceparent[i] != '-') return {};
  }
  const std::string_view trace = traceparent.substr(3, 32);
  const auto is_zero = [](std::string_view id) {
    return id.find_first_not_of('0') == std::string_view::npos;
  };
  return is_zero(trace) || is_zero(traceparent.substr(36, 16)) ? "" : std::string(trace);
}

}  // namespace linalgd
