// What scipy.sparse.save_npz puts in a .npz file: a CSR, CSC, BSR, COO or DIA matrix.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/reading.h"
#include "formats/source.h"

namespace linalgd::formats {

// Whether these are the arrays of such a file, and no others.
bool IsScipySparse(const std::vector<std::string>& names);

// The dense matrix, as `toarray` makes it. `open` gives the .npy file of each array.
Tensor ReadScipySparse(const std::function<Stream(const char* name)>& open, const Limit& limit);

}  // namespace linalgd::formats
