// gzip, unpacked as it is read, in constant memory.
#pragma once

#include <memory>
#include <string_view>

#include "formats/reading.h"
#include "formats/source.h"

namespace linalgd::formats {

bool StartsAsGzip(std::string_view head);

// To read backwards is to start again. Size() unpacks everything, and throws TOO_LARGE as soon as
// that passes the limit. Only a reader that reaches the end has had the checksum tested.
std::unique_ptr<Source> Gunzip(std::unique_ptr<Source> packed, Limit limit);

}  // namespace linalgd::formats
