#include "formats/tensor_file.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "formats/foreign.h"
#include "formats/gzip.h"
#include "formats/matrix_market.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/rows.h"
#include "formats/safetensors.h"
#include "formats/vecs.h"

namespace linalgd::formats {
namespace {

constexpr int64_t kHeadBytes = 1024;

constexpr auto kExtensions = std::to_array<std::pair<std::string_view, Format>>({
    {".mtx", Format::kMatrixMarket},
    {".npy", Format::kNpy},
    {".npz", Format::kNpz},
    {".safetensors", Format::kSafetensors},
    {".fvecs", Format::kFvecs},
    {".ivecs", Format::kIvecs},
    {".bvecs", Format::kBvecs},
});

std::string Located(const std::string& label, std::optional<int64_t> line,
                    const std::string& text) {
  return absl::StrCat(label, line ? absl::StrCat(":", *line) : "", ": ", text);
}

template <typename Work>
auto Labelled(const std::string& label, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.reason, Located(label, error.index, error.message));
  }
}

Format FindFormat(std::string_view head, const FileName& name) {
  using enum Format;
  if (StartsAsNpy(head)) return kNpy;
  if (StartsAsZip(head)) return kNpz;
  // These start with any number, which may look like one of the shorter signatures.
  if (name.format == kFvecs || name.format == kIvecs || name.format == kBvecs) return name.format;
  if (StartsAsSafetensors(head)) return kSafetensors;
  RefuseIfForeign(head, name.extension);
  if (HasMatrixMarketBanner(head)) return kMatrixMarket;
  return name.format;
}

// Unpacks the text once without keeping it, to learn its size and what it will take as a table.
int64_t MeasurePackedText(const Stream& in, const TableOptions& options, const Limit& limit) {
  int64_t size = 0;
  int64_t memory = 0;
  for (std::string piece; !(piece = ReadString(in, 1 << 16)).empty();) {
    size += std::ssize(piece);
    memory += std::ssize(piece) + MemoryOfRows(piece, options.delimiter);
    if (memory > limit.bytes)
      limit.Exceeded("unpacked and cut into cells, it", "; unpack it first, or save it as .npy");
  }
  return size;
}

std::string ListNames(const std::vector<std::string>& names) {
  constexpr size_t kShown = 100;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i)
    absl::StrAppend(&list, i > 0 ? ", " : "", Quoted(names[i], 200));
  if (names.size() > kShown) absl::StrAppend(&list, " and ", names.size() - kShown, " more");
  return list;
}

}  // namespace

FileName ParseFileName(const std::string& path) {
  const auto extension_of = [](const std::filesystem::path& file) {
    return absl::AsciiStrToLower(file.extension().string());
  };
  const bool gzip = extension_of(path) == ".gz";
  const std::filesystem::path file = gzip ? std::filesystem::path(path).stem().string() : path;
  FileName name{file.stem(), extension_of(file), Format::kTable, gzip};
  for (const auto& [extension, format] : kExtensions) {
    if (name.extension == extension) name.format = format;
  }
  return name;
}

std::unique_ptr<Source> OpenLabelled(const std::string& path, const std::string& label) {
  return Labelled(label, [&] { return OpenFile(path); });
}

TensorFile::TensorFile(std::unique_ptr<Source> source, const std::string& path, std::string label,
                       Limit limit)
    : label_(std::move(label)), limit_(std::move(limit)), source_(std::move(source)) {
  Labelled(label_, [&] {
    gzip_ = StartsAsGzip(ReadString(source_->From(0), kHeadBytes));
    if (gzip_) source_ = Gunzip(std::move(source_), limit_);
    format_ = FindFormat(ReadString(source_->From(0), kHeadBytes), ParseFileName(path));
    if (format_ == Format::kNpz) archive_ = OpenNpz(*source_);
    if (format_ == Format::kSafetensors) archive_ = OpenSafetensors(*source_, limit_);
    if (archive_ && archive_->names().empty()) Refuse(Reason::kBadRequest, "it holds no arrays");
  });
}

std::vector<std::string> TensorFile::names() const {
  return archive_ ? archive_->names() : std::vector<std::string>();
}

size_t TensorFile::Find(const std::optional<std::string>& name) const {
  if (!archive_) {
    Refuse(Reason::kBadRequest, "it has no array named ", Quoted(*name),
           "; only .npz and safetensors files name theirs");
  }
  const std::vector<std::string>& all = archive_->names();
  if (!name) {
    if (all.size() == 1) return 0;
    Refuse(Reason::kBadRequest, "it holds ", all.size(), " arrays; write FILE:NAME to pick one of ",
           ListNames(all));
  }
  const auto found = std::ranges::find(all, *name);
  if (found != all.end()) return found - all.begin();
  Refuse(Reason::kBadRequest, "it has no array named ", Quoted(*name), "; it holds ",
         ListNames(all));
}

Tensor TensorFile::ReadMember(size_t index, std::optional<DType> dtype, const Limit& limit) {
  return Labelled(label_ + ": array " + Quoted(archive_->names()[index]),
                  [&] { return archive_->Read(index, dtype, limit); });
}

Tensor TensorFile::ReadUnnamed(const ReadOptions& options) {
  const Notes notes = [&](int64_t line, const std::string& text) {
    options.on_note(Located(label_, line, text));
  };
  switch (format_) {
    case Format::kNpy:
      return ReadNpy(source_->From(0), options.dtype, limit_);
    case Format::kMatrixMarket:
      return ReadMatrixMarket(source_->From(0), options.dtype, limit_, notes);
    case Format::kFvecs:
      return ReadVecs(*source_, DType::kFloat32, limit_);
    case Format::kIvecs:
      return ReadVecs(*source_, DType::kInt32, limit_);
    case Format::kBvecs:
      return ReadVecs(*source_, DType::kUint8, limit_);
    default:
      break;
  }
  const int64_t size =
      gzip_ ? MeasurePackedText(source_->From(0), options.table, limit_) : source_->Size();
  const std::string text = ReadString(source_->From(0), size);
  RefuseIfForeignText(text);
  return ReadTable(text, options.dtype.value_or(DType::kFloat64), options.table, limit_, notes);
}

Tensor TensorFile::Read(const std::optional<std::string>& name, const ReadOptions& options) {
  if (!archive_ && !name) return Labelled(label_, [&] { return ReadUnnamed(options); });
  return ReadMember(Labelled(label_, [&] { return Find(name); }), options.dtype, limit_);
}

std::vector<Tensor> TensorFile::ReadEach() {
  std::vector<Tensor> tensors;
  Limit left = limit_;
  for (size_t i = 0; archive_ && i < archive_->names().size(); ++i) {
    left.bytes -= tensors.emplace_back(ReadMember(i, std::nullopt, left)).bytes.size();
    left.name = limit_.name + ", less the file's earlier arrays";
  }
  return tensors;
}

}  // namespace linalgd::formats
