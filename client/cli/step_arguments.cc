#include "client/cli/step_arguments.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/status.h"

namespace linalgd::cli {
namespace {

std::optional<AttributeValue> ParseAs(const AttributeValue& type, const std::string& text) {
  if (std::holds_alternative<std::string>(type)) return absl::AsciiStrToLower(text);
  if (std::holds_alternative<bool>(type)) {
    bool flag = false;
    return absl::SimpleAtob(text, &flag) ? std::optional<AttributeValue>(flag) : std::nullopt;
  }
  if (std::holds_alternative<double>(type)) {
    double real = 0;
    return absl::SimpleAtod(text, &real) ? std::optional<AttributeValue>(real) : std::nullopt;
  }
  Shape integers;
  for (const absl::string_view part :
       absl::StrSplit(text, absl::ByAnyChar("[](), "), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(part, &integers.emplace_back())) return std::nullopt;
  }
  if (std::holds_alternative<Shape>(type)) return integers;
  return integers.size() == 1 ? std::optional<AttributeValue>(integers[0]) : std::nullopt;
}

AttributeValue ParseAttribute(const OperationInfo& op, const std::string& name,
                              const std::string& text) {
  const auto known = std::ranges::find(op.attributes, name, &AttributeInfo::name);
  if (known == op.attributes.end()) return text;
  if (std::optional<AttributeValue> value = ParseAs(known->default_value, text))
    return *std::move(value);
  const bool is_flag = std::holds_alternative<bool>(known->default_value);
  throw Error(Reason::kBadAttribute,
              absl::StrCat(name, " is ", Quoted(text), "; expected ",
                           is_flag ? "true or false" : TypeName(known->default_value)));
}

}  // namespace

Step ParseStep(const std::vector<std::string>& arguments, const OperationInfo& op) {
  Step step{.op = arguments.front()};
  for (const std::string& argument : std::span(arguments).subspan(1)) {
    const size_t equals = argument.find('=');
    // Files are often named as in "n=4.csv".
    std::error_code ignored;
    if (equals == std::string::npos || std::filesystem::exists(argument, ignored)) {
      step.inputs.push_back(argument);
      continue;
    }
    const std::string name = argument.substr(0, equals);
    if (!step.attributes.emplace(name, ParseAttribute(op, name, argument.substr(equals + 1)))
             .second) {
      throw Error(Reason::kBadAttribute,
                  Quoted(name) + " is given twice; expected each attribute once");
    }
  }
  std::ranges::copy_if(
      op.outputs, std::back_inserter(step.outputs),
      [&](const std::string& output) { return op.Makes(output, step.attributes); });
  return step;
}

}  // namespace linalgd::cli
