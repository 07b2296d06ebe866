// Matrix Market files: arrays and coordinates, of any field and symmetry.
#pragma once

#include <optional>
#include <ostream>
#include <string_view>

#include "formats/reading.h"
#include "formats/source.h"

namespace linalgd::formats {

// Whether a line of `head` is the banner.
bool HasMatrixMarketBanner(std::string_view head);

// The dense matrix. With no `dtype`, integers are int64 or uint64 and the rest are float64.
// Repeated coordinates are summed.
Tensor ReadMatrixMarket(const Stream& in, std::optional<DType> dtype, const Limit& limit,
                        const Notes& notes);

// Throws if the format has no such rank or type. So does WriteMatrixMarket, with nothing written.
void CheckFitsMatrixMarket(const TensorSpec& spec);
// As a general array. A vector is one column.
void WriteMatrixMarket(const Tensor& tensor, std::ostream& out);

}  // namespace linalgd::formats
