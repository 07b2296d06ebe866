#include "formats/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace linalgd::formats {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

bool Take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// "-" for a minus, typographic or not, and else nothing.
std::string TakeSign(std::string_view& text) {
  if (Take(text, "-") || Take(text, "\u2212")) return "-";
  Take(text, "+");
  return "";
}

template <typename T>
std::string Shortest(T value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

// In UTF-8, signs such as the pound, the euro and the minus start with the bytes left out here.
bool StartsLetter(unsigned char byte) {
  return absl::ascii_isalpha(byte) || (byte > 0xC2 && byte != 0xE2 && byte != 0xEF);
}

}  // namespace

std::optional<std::string> Normalize(std::string_view cell, char decimal_mark) {
  std::string out = TakeSign(cell);
  if (!cell.empty() && absl::ascii_isalpha(cell.front())) {
    const std::string word = Lower(cell);
    if (word != "nan" && word != "inf" && word != "infinity") return std::nullopt;
    return out + word;
  }
  const std::string_view whole = TakeDigits(cell);
  out += whole;
  // A spreadsheet in France marks thousands with a space that does not break.
  while (Take(cell, decimal_mark == '.' ? "," : ".") || Take(cell, "\u00A0") ||
         Take(cell, "\u202F")) {
    const std::string_view thousands = TakeDigits(cell);
    if (whole.empty() || whole.size() > 3 || whole.front() == '0' || thousands.size() != 3)
      return std::nullopt;
    out += thousands;
  }
  std::string_view fraction;
  if (Take(cell, {&decimal_mark, 1})) {
    fraction = TakeDigits(cell);
    (out += '.') += fraction;
  }
  if (whole.empty() && fraction.empty()) return std::nullopt;
  // Fortran leaves out the letter to make room for a third digit, as in 0.1000-119.
  const bool bare_exponent = whole.size() <= 1 && fraction.size() >= 3 && cell.size() == 4 &&
                             (cell[0] == '-' || cell[0] == '+') && cell[1] != '0';
  if (bare_exponent || Take(cell, "e") || Take(cell, "E") || Take(cell, "d") || Take(cell, "D")) {
    out += "e" + TakeSign(cell);
    const std::string_view exponent = TakeDigits(cell);
    if (exponent.empty()) return std::nullopt;
    out += exponent;
  }
  return cell.empty() ? std::optional(out) : std::nullopt;
}

bool IsNumber(std::string_view cell) { return Normalize(cell, '.') || Normalize(cell, ','); }

std::optional<char> DecimalMarkOf(std::string_view cell) {
  const bool with_point = Normalize(cell, '.').has_value();
  if (with_point == Normalize(cell, ',').has_value()) return std::nullopt;
  return with_point ? '.' : ',';
}

bool StartsWithSpreadsheetError(std::string_view text) {
  constexpr auto kErrors = std::to_array<std::string_view>(
      {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"});
  return std::ranges::any_of(kErrors,
                             [&](std::string_view error) { return text.starts_with(error); });
}

bool IsMissing(std::string_view cell) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"na", "<na>", "n/a", "#n/a", "null", "none", "-", "?"});
  return std::ranges::count(kWords, Lower(cell)) > 0;
}

bool IsDigits(std::string_view cell) { return !TakeDigits(cell).empty() && cell.empty(); }

bool IsWord(std::string_view cell) { return !cell.empty() && !IsMeantAsNumber(cell); }

bool IsLabel(std::string_view cell) {
  if (IsWord(cell)) return true;
  return TakeDigits(cell).size() == 4 && Take(cell, "-") && TakeDigits(cell).size() == 2;
}

bool IsMeantAsNumber(std::string_view cell) {
  if (IsNumber(cell) || StartsWithSpreadsheetError(cell) || IsMissing(cell) ||
      Lower(cell) == "true" || Lower(cell) == "false")
    return true;
  // A digit, with nothing but signs and symbols before it and no word after it.
  const size_t digit = cell.find_first_of(kDigits);
  return digit != std::string_view::npos &&
         std::ranges::none_of(cell.substr(0, digit), StartsLetter) &&
         std::ranges::count_if(cell, StartsLetter) <= 2;
}

std::optional<Number> ToNumber(const std::string& normalized, DType dtype) {
  const bool is_integer = normalized.find_first_not_of("-0123456789") == std::string::npos;
  double real = 0;
  if (!absl::SimpleAtod(normalized, &real)) return std::nullopt;
  if (HoldsDoubles(dtype)) {
    if (std::isinf(real) && normalized.find("inf") == std::string::npos) return std::nullopt;
    // Large integers are usually counts or times, whose last digits matter.
    const bool rounded =
        is_integer && std::abs(real) >= 0x1p53 && absl::StrFormat("%.0f", real) != normalized;
    return rounded ? std::nullopt : std::optional<Number>(real);
  }
  if (!is_integer) {
    // numpy.savetxt writes integers as 3.000000000000000000e+00.
    if (!(std::abs(real) < 0x1p53) || real != std::trunc(real)) return std::nullopt;
    return static_cast<int64_t>(real);
  }
  if (int64_t integer = 0; absl::SimpleAtoi(normalized, &integer)) return integer;
  if (uint64_t natural = 0; absl::SimpleAtoi(normalized, &natural)) return natural;
  return std::nullopt;
}

std::string FormatNumber(const Tensor& tensor, int64_t position) {
  const Number number = GetNumber(tensor, position);
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) return std::visit([](auto integer) { return Shortest(integer); }, number);
  if (std::isnan(*real)) return "nan";
  return tensor.spec.dtype == DType::kFloat64 ? Shortest(*real)
                                              : Shortest(static_cast<float>(*real));
}

}  // namespace linalgd::formats
