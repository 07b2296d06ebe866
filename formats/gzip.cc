#include "formats/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <vector>

namespace linalgd::formats {
namespace {

class GzipSource : public Source {
 public:
  GzipSource(std::unique_ptr<Source> packed, Limit limit)
      : packed_(std::move(packed)), limit_(std::move(limit)), next_packed_(packed_->From(0)) {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&zlib_, MAX_WBITS + kGzipWrapper) != Z_OK)
      Refuse(Reason::kOutOfMemory, "there is no memory to unpack it");
  }
  GzipSource(const GzipSource&) = delete;
  ~GzipSource() override { inflateEnd(&zlib_); }

  int64_t ReadAt(int64_t offset, void* to, int64_t size) override {
    return MoveTo(offset) ? Inflate(static_cast<Bytef*>(to), size) : 0;
  }

  int64_t Size() override {
    while (Inflate(skipped_.data(), kBufferBytes) > 0 && position_ <= limit_.bytes) {
    }
    if (position_ > limit_.bytes) limit_.Exceeded("unpacked, it");
    return position_;
  }

 private:
  static constexpr int64_t kBufferBytes = 1 << 16;

  // False if the end comes first.
  bool MoveTo(int64_t offset) {
    if (offset < position_) {
      next_packed_ = packed_->From(0);
      position_ = zlib_.avail_in = 0;
      between_members_ = true;
    }
    while (position_ < offset) {
      if (Inflate(skipped_.data(), std::min(kBufferBytes, offset - position_)) == 0) return false;
    }
    return true;
  }

  int64_t Inflate(Bytef* to, int64_t size) {
    int64_t done = 0;
    while (done < size) {
      if (zlib_.avail_in == 0) {
        zlib_.next_in = input_.data();
        zlib_.avail_in = next_packed_(input_.data(), kBufferBytes);
      }
      // bgzip and `cat` put several members in one file.
      if (between_members_) {
        if (zlib_.avail_in == 0) break;
        inflateReset(&zlib_);
      }
      zlib_.next_out = to + done;
      zlib_.avail_out = std::min<int64_t>(size - done, 1 << 30);
      const int status = inflate(&zlib_, Z_NO_FLUSH);
      if (status == Z_BUF_ERROR) Refuse(Reason::kBadRequest, "the gzip data is truncated");
      if (status != Z_OK && status != Z_STREAM_END) {
        Refuse(Reason::kBadRequest,
               "the gzip data is damaged: ", zlib_.msg != nullptr ? zlib_.msg : zError(status));
      }
      between_members_ = status == Z_STREAM_END;
      done = zlib_.next_out - to;
    }
    position_ += done;
    return done;
  }

  const std::unique_ptr<Source> packed_;
  const Limit limit_;
  Stream next_packed_;
  z_stream zlib_{};
  std::vector<Bytef> input_ = std::vector<Bytef>(kBufferBytes);
  std::vector<Bytef> skipped_ = std::vector<Bytef>(kBufferBytes);
  int64_t position_ = 0;
  bool between_members_ = true;
};

}  // namespace

bool StartsAsGzip(std::string_view head) { return head.starts_with("\x1F\x8B\x08"); }

std::unique_ptr<Source> Gunzip(std::unique_ptr<Source> packed, Limit limit) {
  return std::make_unique<GzipSource>(std::move(packed), std::move(limit));
}

}  // namespace linalgd::formats
