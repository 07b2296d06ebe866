#include "formats/npz.h"

#include <zip.h>

#include <algorithm>
#include <exception>
#include <set>

#include "absl/strings/strip.h"
#include "formats/foreign.h"
#include "formats/npy.h"
#include "formats/scipy_sparse.h"

namespace linalgd::formats {
namespace {

// libzip, reading from a Source.
class Zip {
 public:
  explicit Zip(Source& source) : source_(source), size_(source.Size()) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* const callbacks = zip_source_function_create(Serve, this, &error);
    if (callbacks != nullptr) zip_.reset(zip_open_from_source(callbacks, ZIP_RDONLY, &error));
    if (zip_ != nullptr) return;
    zip_source_free(callbacks);
    const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> cleanup(&error, zip_error_fini);
    Throw(&error);
  }
  Zip(const Zip&) = delete;

  std::vector<std::string> Members() const {
    std::vector<std::string> members;
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      const char* const name = zip_get_name(zip_.get(), i, 0);
      if (name == nullptr) Throw(zip_get_error(zip_.get()));
      members.emplace_back(name);
    }
    return members;
  }

  // A member's checksum is tested when its end is read.
  Stream Open(size_t member) {
    zip_file_t* const opened = zip_fopen_index(zip_.get(), member, 0);
    if (opened == nullptr) Throw(zip_get_error(zip_.get()));
    return [this, file = std::shared_ptr<zip_file_t>(opened, zip_fclose)](void* to, int64_t size) {
      int64_t done = 0;
      while (done < size) {
        const zip_int64_t count = zip_fread(file.get(), static_cast<char*>(to) + done,
                                            std::min<int64_t>(size - done, 1 << 30));
        if (count < 0) Throw(zip_file_get_error(file.get()));
        if (count == 0) break;
        done += count;
      }
      return done;
    };
  }

 private:
  [[noreturn]] void Throw(zip_error_t* error) const {
    if (source_failure_) std::rethrow_exception(source_failure_);
    Refuse(Reason::kBadRequest,
           "the zip archive is truncated, damaged or of a kind that NumPy does not write: ",
           zip_error_strerror(error));
  }

  // No exception may pass through the library.
  static zip_int64_t Serve(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Zip& zip = *static_cast<Zip*>(self);
    try {
      return zip.Answer(command, data, size);
    } catch (...) {
      zip.source_failure_ = std::current_exception();
      return -1;
    }
  }

  zip_int64_t Answer(zip_source_cmd_t command, void* data, zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_OPEN:
        return position_ = 0;
      case ZIP_SOURCE_READ: {
        const int64_t count = source_.ReadAt(position_, data, static_cast<int64_t>(size));
        position_ += count;
        return count;
      }
      case ZIP_SOURCE_SEEK: {
        const int64_t to = zip_source_seek_compute_offset(position_, size_, data, size, nullptr);
        if (to < 0) return -1;
        position_ = to;
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return position_;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = size_;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_INCONS};
        return zip_error_to_data(&error, data, size);
      }
      case ZIP_SOURCE_CLOSE:
      case ZIP_SOURCE_FREE:
        return 0;
      default:
        return -1;
    }
  }

  Source& source_;
  const int64_t size_;
  int64_t position_ = 0;
  std::exception_ptr source_failure_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

class Npz : public Archive {
 public:
  explicit Npz(Source& source) : zip_(source) {
    const std::vector<std::string> members = zip_.Members();
    if (std::ranges::none_of(members, [](const auto& name) { return name.ends_with(".npy"); }))
      RefuseForeignZip(members);
    std::set<std::string> seen;
    for (size_t i = 0; i < members.size(); ++i) {
      if (members[i].ends_with('/') || members[i].starts_with("__MACOSX/")) continue;
      const std::string& name = names_.emplace_back(absl::StripSuffix(members[i], ".npy"));
      if (!seen.insert(name).second)
        Refuse(Reason::kBadRequest, "it has two arrays named ", Quoted(name));
      members_.push_back(i);
    }
    sparse_ = IsScipySparse(names_);
  }

  const std::vector<std::string>& names() const override { return sparse_ ? sparse_name_ : names_; }

  Tensor Read(size_t index, std::optional<DType> dtype, const Limit& limit) override {
    if (!sparse_) return ReadNpy(zip_.Open(members_[index]), dtype, limit);
    const auto open = [&](const char* name) {
      const auto found = std::ranges::find(names_, name);
      if (found == names_.end())
        Refuse(Reason::kBadRequest, "the sparse matrix lacks its array ", Quoted(name));
      return zip_.Open(members_[found - names_.begin()]);
    };
    return ReadScipySparse(open, limit);
  }

 private:
  Zip zip_;
  std::vector<std::string> names_;
  std::vector<size_t> members_;  // The place of each name in the zip file.
  bool sparse_ = false;
  const std::vector<std::string> sparse_name_ = {"matrix"};
};

}  // namespace

bool StartsAsZip(std::string_view head) {
  return head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06");
}

std::unique_ptr<Archive> OpenNpz(Source& source) { return std::make_unique<Npz>(source); }

}  // namespace linalgd::formats
