// .fvecs, .ivecs and .bvecs, the files of nearest-neighbour benchmarks. Each vector is its length,
// as an int32, and then its elements.
#pragma once

#include "formats/reading.h"
#include "formats/source.h"

namespace linalgd::formats {

// A matrix with a row for each vector. They must all have the same length.
Tensor ReadVecs(Source& source, DType dtype, const Limit& limit);

}  // namespace linalgd::formats
