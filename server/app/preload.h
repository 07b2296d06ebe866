// --preload: read-only tensors that the operator names. Each .npy file of the folder is served
// under its stem. One thread uses it.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>

#include "server/engine/engine.h"

namespace linalgd {

class Preloader {
 public:
  Preloader(std::string folder, Engine& engine) : folder_(std::move(folder)), engine_(engine) {}

  // Fails on the first bad file, naming it.
  absl::Status Load();
  // Rereads the files that have changed, or all. A bad one is logged, and its name keeps its
  // tensor.
  void Reload(bool everything);

 private:
  using Files = std::map<std::string, std::filesystem::path>;
  using Version = std::array<int64_t, 4>;  // It changes whenever a file's bytes may have.

  static Version VersionOf(const std::filesystem::path& file);
  absl::StatusOr<Files> List() const;
  absl::Status LoadFile(const std::string& name, const std::filesystem::path& file);

  const std::string folder_;
  Engine& engine_;
  std::map<std::string, Version> tried_;  // By name.
  absl::Status last_listing_;
};

}  // namespace linalgd
