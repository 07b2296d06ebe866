// Writes tensors and the server's description for people, and tensors to files. Throws Error.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "core/server_info.h"

namespace linalgd::cli {

// A value on each line up to rank 1, and else a row of the last axis.
void WriteText(const Tensor& tensor, char separator, std::ostream& out);

// Throws if the extension is that of a format which WriteFile does not write.
void CheckOutputName(const std::string& path);
// The extension picks .npy, .safetensors, .mtx, .csv, .tsv, or else spaces. "-" is standard output.
void WriteFile(const Tensor& tensor, const std::string& path);

void WriteText(const ServerInfo& info, std::ostream& out);
void WriteText(const std::vector<ResidentInfo>& tensors, std::ostream& out);

}  // namespace linalgd::cli
