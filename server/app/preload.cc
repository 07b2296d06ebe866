#include "server/app/preload.h"

#include <sys/stat.h>

#include <climits>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/strings/match.h"
#include "core/npy.h"
#include "server/monitoring/log.h"

namespace linalgd {

namespace fs = std::filesystem;

Preloader::Version Preloader::VersionOf(const fs::path& file) {
  struct stat facts{};
  if (stat(file.c_str(), &facts) != 0) return {};
  return {static_cast<int64_t>(facts.st_ino), facts.st_size, facts.st_ctim.tv_sec,
          facts.st_ctim.tv_nsec};
}

absl::Status Preloader::LoadFile(const std::string& name, const fs::path& file) {
  const Version version = tried_[name] = VersionOf(file);
  // Names travel in Protobuf strings and in errors, so they are kept short and plain.
  if (name.size() > kMaxNameBytes || Quoted(name) != "'" + name + "'") {
    return Fail(Reason::kBadRequest, "its stem must be at most ", kMaxNameBytes,
                " printable ASCII characters, with no quotes or backslashes; rename it");
  }
  // Opening a pipe would wait for its writer.
  if (std::error_code unknown; fs::is_other(file, unknown))
    return Fail(Reason::kBadRequest, "it is not a plain file");
  std::ifstream in(file, std::ios::binary);
  if (!in) return Fail(Reason::kBadRequest, std::strerror(errno));
  LINALGD_ASSIGN_OR_RETURN(Tensor tensor, ReadNpy(in));
  const std::string spec = ToString(tensor.spec);
  if (VersionOf(file) != version)
    return Fail(Reason::kBadRequest,
                "it changed while it was read; write a new file and rename it");
  const absl::Status stored = engine_.Preload(name, std::move(tensor));
  if (absl::IsUnavailable(stored)) tried_[name] = {};  // The next look tries it again.
  LINALGD_RETURN_IF_ERROR(stored);
  Log(Level::kInfo, "preloaded ", Quoted(name), ": ", spec);
  return absl::OkStatus();
}

absl::StatusOr<Preloader::Files> Preloader::List() const {
  std::error_code error;
  Files files;
  for (fs::directory_iterator next(folder_, error), end; !error && next != end;
       next.increment(error)) {
    const fs::path& file = next->path();
    const std::string stem = file.stem();
    // Hidden files are editors' and archivers' leftovers, such as "._matrix.npy".
    if (stem.starts_with('.') || !absl::EqualsIgnoreCase(file.extension().string(), ".npy"))
      continue;
    if (!files.try_emplace(stem, file).second) {
      return Fail(Reason::kBadRequest, "--preload ", folder_, ": two files have the stem ",
                  Quoted(stem));
    }
  }
  if (error) return Fail(Reason::kBadRequest, "--preload ", folder_, ": ", error.message());
  return files;
}

absl::Status Preloader::Load() {
  LINALGD_ASSIGN_OR_RETURN(const Files files, List());
  if (files.empty()) Log(Level::kWarn, "--preload ", folder_, " has no .npy files");
  for (const auto& [name, file] : files)
    LINALGD_RETURN_IF_ERROR(InContext(LoadFile(name, file), "--preload " + file.string()));
  return absl::OkStatus();
}

void Preloader::Reload(bool everything) {
  const absl::StatusOr<Files> files = List();
  const bool news = std::exchange(last_listing_, files.status()) != files.status();
  if (!files.ok()) {
    if (everything || news)
      Log(Level::kError, files.status().message(), "; every name keeps its tensor");
    return;
  }
  // First, so that their room is free for the rest.
  size_t changes = std::erase_if(tried_, [&](const auto& tried) {
    if (files->contains(tried.first)) return false;
    engine_.store().RemoveName(tried.first);
    return true;
  });
  for (const auto& [name, file] : *files) {
    if (!everything && tried_.contains(name) && tried_[name] == VersionOf(file)) continue;
    ++changes;
    if (const absl::Status status = LoadFile(name, file); !status.ok())
      Log(Level::kError, "--preload ", Quoted(file.string(), PATH_MAX), ": ", status.message(),
          "; its name stays as it was");
  }
  if (everything || changes > 0) Log(Level::kInfo, "reread --preload ", folder_);
}

}  // namespace linalgd
