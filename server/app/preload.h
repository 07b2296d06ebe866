// --preload: read-only tensors that the operator names. A file of the folder is served under its
// stem, or as STEM:NAME for each array if it has several. One thread uses it.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "server/engine/engine.h"

namespace linalgd {

class Preloader {
 public:
  Preloader(std::string folder, int64_t store_bytes, Engine& engine)
      : folder_(std::move(folder)), store_bytes_(store_bytes), engine_(engine) {}

  // Fails on the first bad .npy file, naming it. A bad file of another format is logged.
  absl::Status Load();
  // Rereads the files that have changed, or all. A bad one is logged, and its names keep their
  // tensors.
  void Reload(bool everything);

 private:
  // By stem. The one to read is first.
  using Files = std::map<std::string, std::vector<std::filesystem::path>>;
  using Version = std::array<int64_t, 4>;  // It changes whenever a file's bytes may have.

  struct Tried {
    Version version{};
    std::set<std::string> names;  // Those that it serves now.
  };

  static Version VersionOf(const std::filesystem::path& file);
  absl::StatusOr<Files> List() const;
  absl::Status CheckName(const std::string& name, const std::string& stem) const;
  // A failure's text names the file.
  absl::Status LoadStem(const std::string& stem, const std::vector<std::filesystem::path>& files);

  const std::string folder_;
  const int64_t store_bytes_;
  Engine& engine_;
  std::map<std::string, Tried> tried_;  // By stem.
  absl::Status last_listing_;
};

}  // namespace linalgd
