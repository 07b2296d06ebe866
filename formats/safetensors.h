// safetensors files: a JSON header that names the tensors, and then their bytes.
#pragma once

#include <memory>
#include <ostream>
#include <string_view>

#include "formats/reading.h"
#include "formats/source.h"

namespace linalgd::formats {

bool StartsAsSafetensors(std::string_view head);

// Reads the header. The source must outlive the archive, whose names are in the data's order.
std::unique_ptr<Archive> OpenSafetensors(Source& source, const Limit& limit);

// One tensor, named "data", of any dtype.
void WriteSafetensors(const Tensor& tensor, std::ostream& out);

}  // namespace linalgd::formats
