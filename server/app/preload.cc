#include "server/app/preload.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

#include "absl/strings/match.h"
#include "core/npy.h"
#include "server/monitoring/log.h"

namespace linalgd {
namespace {

namespace fs = std::filesystem;

absl::Status PreloadFile(const std::string& name, const fs::path& file, Engine& engine) {
  // Names travel in Protobuf strings and in errors, so they are kept short and plain.
  if (name.size() > kMaxNameBytes || Quoted(name) != "'" + name + "'") {
    return Fail(Reason::kBadRequest, "its stem must be at most ", kMaxNameBytes,
                " printable ASCII characters, with no quotes or backslashes; rename it");
  }
  std::ifstream in(file, std::ios::binary);
  if (!in) return Fail(Reason::kBadRequest, std::strerror(errno));
  LINALGD_ASSIGN_OR_RETURN(Tensor tensor, ReadNpy(in));
  const std::string spec = ToString(tensor.spec);
  LINALGD_RETURN_IF_ERROR(engine.Preload(name, std::move(tensor)));
  Log(Level::kInfo, "preloaded ", Quoted(name), ": ", spec);
  return absl::OkStatus();
}

}  // namespace

absl::Status PreloadFolder(const std::string& folder, Engine& engine) {
  std::error_code error;
  std::map<std::string, fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string stem = entry.path().stem();
    // Hidden files are editors' and archivers' leftovers, such as "._matrix.npy".
    if (stem.starts_with('.') || !absl::EqualsIgnoreCase(entry.path().extension().string(), ".npy"))
      continue;
    if (!files.try_emplace(stem, entry.path()).second) {
      return Fail(Reason::kBadRequest, "--preload ", folder, ": two files have the stem ",
                  Quoted(stem));
    }
  }
  if (error) return Fail(Reason::kBadRequest, "--preload ", folder, ": ", error.message());
  if (files.empty()) Log(Level::kWarn, "--preload ", folder, " has no .npy files");
  for (const auto& [name, file] : files) {
    LINALGD_RETURN_IF_ERROR(
        InContext(PreloadFile(name, file, engine), "--preload " + file.string()));
  }
  return absl::OkStatus();
}

}  // namespace linalgd
