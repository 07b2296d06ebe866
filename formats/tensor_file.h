// Reads tensors in whichever format a file has. A TensorFile is for one thread. Every
// call may throw Error, with a message that starts with the file's label and any line.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/reading.h"
#include "formats/source.h"
#include "formats/table.h"

namespace linalgd::formats {

enum class Format : uint8_t {
  kTable,
  kMatrixMarket,
  kNpy,
  kNpz,
  kSafetensors,
  kFvecs,
  kIvecs,
  kBvecs
};

struct FileName {
  std::string stem;
  std::string extension;  // In lower case, with its dot. A ".gz" is part of neither.
  Format format;          // A table, unless the extension is another format's.
  bool gzip;
};

FileName ParseFileName(const std::string& path);

struct ReadOptions {
  // What text is read as, and what the bare bytes in a .npy file are. It converts nothing else.
  std::optional<DType> dtype;
  TableOptions table;
  // Hears of whatever was left out or guessed, after the label and the line.
  std::function<void(const std::string&)> on_note = [](const std::string&) {};
};

class TensorFile {
 public:
  // The format is found from the content, under any gzip, and failing that from the `path`.
  TensorFile(std::unique_ptr<Source> source, const std::string& path, std::string label,
             Limit limit);

  Format format() const { return format_; }
  bool is_text() const { return format_ == Format::kTable || format_ == Format::kMatrixMarket; }
  // Empty unless the format names its arrays.
  std::vector<std::string> names() const;

  // With no `name`, the file must hold one array. A table has rank 2, and is float64 by default.
  Tensor Read(const std::optional<std::string>& name, const ReadOptions& options);
  // Each of names() in turn, within the limit all together.
  std::vector<Tensor> ReadEach();

 private:
  Tensor ReadUnnamed(const ReadOptions& options);
  Tensor ReadMember(size_t index, std::optional<DType> dtype, const Limit& limit);
  size_t Find(const std::optional<std::string>& name) const;

  std::string label_;
  Limit limit_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Archive> archive_;
  Format format_ = Format::kTable;
  bool gzip_ = false;
};

// The file at `path`, or standard input for "-".
std::unique_ptr<Source> OpenLabelled(const std::string& path, const std::string& label);

}  // namespace linalgd::formats
