// Names the formats that are not read, each with a way to convert it. These throw BAD_REQUEST.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linalgd::formats {

// Returns only if neither the file's first bytes nor its lower-case extension show such a format.
void RefuseIfForeign(std::string_view head, std::string_view extension);

// For a zip archive that holds no arrays.
[[noreturn]] void RefuseForeignZip(const std::vector<std::string>& members);

// Returns unless `text` is binary, or is Octave's and more than one plain table.
void RefuseIfForeignText(std::string_view text);

}  // namespace linalgd::formats
