#include "server/app/preload.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <span>
#include <utility>

#include "absl/strings/match.h"
#include "formats/tensor_file.h"
#include "server/monitoring/log.h"

namespace linalgd {

namespace fs = std::filesystem;

namespace {

using NamedTensors = std::map<std::string, Tensor>;

// Operators keep other files beside these, such as their sources, so no other may get in their way.
bool IsNpy(const fs::path& file) {
  return absl::EqualsIgnoreCase(file.extension().string(), ".npy");
}

std::string Label(const fs::path& file) { return "--preload " + Quoted(file.string(), PATH_MAX); }

absl::StatusOr<NamedTensors> ReadArrays(const std::string& stem, const fs::path& path,
                                        const std::string& label, int64_t store_bytes) {
  // Opening a pipe would wait for its writer.
  if (std::error_code unknown; fs::is_other(path, unknown))
    return Fail(Reason::kBadRequest, label, ": it is not a plain file");
  try {
    formats::TensorFile file(formats::OpenLabelled(path, label), path, label,
                             {store_bytes, "--store-bytes"});
    const std::vector<std::string> names = file.names();
    const auto warn = [](const std::string& note) { Log(Level::kWarn, note); };
    if (names.size() < 2) return NamedTensors{{stem, file.Read(std::nullopt, {.on_note = warn})}};
    const std::vector<Tensor> tensors = file.ReadEach();
    NamedTensors arrays;
    for (size_t i = 0; i < names.size(); ++i) arrays[stem + ":" + names[i]] = tensors[i];
    return arrays;
  } catch (const Error& error) {
    return ToStatus(error);
  } catch (const std::bad_alloc&) {
    return Fail(Reason::kOutOfMemory, label, ": there is no memory to read it");
  }
}

}  // namespace

Preloader::Version Preloader::VersionOf(const fs::path& file) {
  struct stat facts{};
  if (stat(file.c_str(), &facts) != 0) return {};
  return {static_cast<int64_t>(facts.st_ino), facts.st_size, facts.st_ctim.tv_sec,
          facts.st_ctim.tv_nsec};
}

absl::Status Preloader::CheckName(const std::string& name, const std::string& stem) const {
  // Names travel in Protobuf strings and in errors, so they are kept short and plain.
  if (name.size() > kMaxNameBytes || Quoted(name) != "'" + name + "'") {
    return Fail(Reason::kBadRequest, "the name ", Quoted(name), " must be at most ", kMaxNameBytes,
                " printable ASCII characters, with no quotes or backslashes; rename it");
  }
  for (const auto& [other, tried] : tried_) {
    if (other != stem && tried.names.contains(name))
      return Fail(Reason::kBadRequest, "another file has the name ", Quoted(name));
  }
  return absl::OkStatus();
}

absl::Status Preloader::LoadStem(const std::string& stem, const std::vector<fs::path>& files) {
  const fs::path& file = files.front();
  const std::string label = Label(file);
  Tried& tried = tried_[stem];
  tried.version = VersionOf(file);
  for (const fs::path& other : std::span(files).subspan(1)) {
    if (IsNpy(other))
      return Fail(Reason::kBadRequest, label, ": two files have the stem ", Quoted(stem));
    Log(Level::kWarn, Label(other), " is not read, since ", Quoted(file.filename().string()),
        " has the same stem");
  }
  LINALGD_ASSIGN_OR_RETURN(NamedTensors arrays, ReadArrays(stem, file, label, store_bytes_));
  if (VersionOf(file) != tried.version) {
    return Fail(Reason::kBadRequest, label,
                ": it changed while it was read; write a new file and rename it");
  }
  for (const auto& [name, tensor] : arrays)
    LINALGD_RETURN_IF_ERROR(InContext(CheckName(name, stem), label));
  // First, so that their room is free for the rest.
  std::erase_if(tried.names, [&](const std::string& name) {
    if (arrays.contains(name)) return false;
    engine_.store().RemoveName(name);
    return true;
  });
  for (auto& [name, tensor] : arrays) {
    const std::string spec = ToString(tensor.spec);
    const absl::Status stored = engine_.Preload(name, std::move(tensor));
    if (absl::IsUnavailable(stored)) tried.version = {};  // The next look tries it again.
    LINALGD_RETURN_IF_ERROR(InContext(stored, label));
    tried.names.insert(name);
    Log(Level::kInfo, "preloaded ", Quoted(name), ": ", spec);
  }
  return absl::OkStatus();
}

absl::StatusOr<Preloader::Files> Preloader::List() const {
  std::error_code error;
  Files files;
  for (fs::directory_iterator next(folder_, error), end; !error && next != end;
       next.increment(error)) {
    const fs::path& file = next->path();
    const formats::FileName name = formats::ParseFileName(file);
    // Hidden files are editors' and archivers' leftovers, such as "._matrix.npy".
    if (name.stem.starts_with('.') || name.format == formats::Format::kTable) continue;
    files[name.stem].push_back(file);
  }
  for (auto& [stem, paths] : files)
    std::ranges::sort(paths, {},
                      [](const fs::path& file) { return std::pair(!IsNpy(file), file); });
  if (error) return Fail(Reason::kBadRequest, "--preload ", folder_, ": ", error.message());
  return files;
}

absl::Status Preloader::Load() {
  LINALGD_ASSIGN_OR_RETURN(const Files files, List());
  if (files.empty()) {
    Log(Level::kWarn, "--preload ", folder_,
        " has no .npy, .npz, .safetensors, .mtx, .fvecs, .ivecs or .bvecs files");
  }
  for (const auto& [stem, paths] : files) {
    if (IsNpy(paths.front())) LINALGD_RETURN_IF_ERROR(LoadStem(stem, paths));
  }
  for (const auto& [stem, paths] : files) {
    if (IsNpy(paths.front())) continue;
    if (const absl::Status status = LoadStem(stem, paths); !status.ok())
      Log(Level::kError, status.message());
  }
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
    for (const std::string& name : tried.second.names) engine_.store().RemoveName(name);
    return true;
  });
  for (const auto& [stem, paths] : *files) {
    if (!everything && tried_.contains(stem) && tried_[stem].version == VersionOf(paths.front()))
      continue;
    ++changes;
    if (const absl::Status status = LoadStem(stem, paths); !status.ok())
      Log(Level::kError, status.message(), "; a name that it did not load stays as it was");
  }
  if (everything || changes > 0) Log(Level::kInfo, "reread --preload ", folder_);
}

}  // namespace linalgd
