// NumPy's .npz format: a zip archive of .npy files, compressed or not.
#pragma once

#include <memory>
#include <string_view>

#include "formats/reading.h"
#include "formats/source.h"

namespace linalgd::formats {

bool StartsAsZip(std::string_view head);

// The source must outlive the archive. What scipy.sparse.save_npz wrote is one array, the dense
// matrix. A zip file with no arrays is refused as what it is.
std::unique_ptr<Archive> OpenNpz(Source& source);

}  // namespace linalgd::formats
