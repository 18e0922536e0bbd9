#include "recording/frame_reader.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/files.h"
#include "recording/schema.h"

namespace infertrace {
namespace {

constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr char kChecksumFlag = 1 << 2;  // in the byte after the magic
constexpr std::size_t kReadBytes = 1U << 20;
// Each may cost a large read, so a file made of false starts is given up on.
constexpr std::uint64_t kMaxFailedFrames = 1000;

}  // namespace

void FrameReader::Closer::operator()(ZSTD_DCtx_s* context) const {
  ZSTD_freeDCtx(context);
}

Result<FrameReader> FrameReader::open(const std::string& path) {
  FrameReader reader;
  reader.path_ = path;
  auto file = open_regular_file(path);
  struct stat status{};
  if (!file || ::fstat(file->get(), &status) != 0) {
    return fail(file ? errno_text() : file.error().message,
                "name a file that `infertrace -w FILE` has written; only its owner can read it");
  }
  reader.file_ = std::move(*file);
  reader.size_ = status.st_size;
  reader.context_.reset(ZSTD_createDCtx());
  const std::string_view start = TRY(reader.peek(kZstdMagic.size())).substr(0, kZstdMagic.size());
  reader.starts_like_a_frame_ = kZstdMagic.starts_with(start);
  return reader;
}

Result<std::string_view> FrameReader::peek(std::size_t bytes) {
  const std::uint64_t wanted = std::min<std::uint64_t>(bytes, size_ - position_);
  if (position_ + wanted > buffer_position_ + buffer_.size()) {
    buffer_.resize(std::min<std::uint64_t>(std::max(bytes, kReadBytes), size_ - position_));
    buffer_position_ = position_;
    const ssize_t count = ::pread(file_.get(), buffer_.data(), buffer_.size(), static_cast<off_t>(position_));
    if (count != static_cast<ssize_t>(buffer_.size())) {
      return fail(fmt::format("cannot read {}: {}", path_, count < 0 ? errno_text() : "it shrank meanwhile"));
    }
  }
  return std::string_view(buffer_).substr(position_ - buffer_position_);
}

Result<std::size_t> FrameReader::decompress_here() {
  constexpr std::size_t kLongestHeader = 18;
  std::string_view bytes = TRY(peek(kLongestHeader));
  const unsigned long long content_size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (!bytes.starts_with(kZstdMagic) || content_size > schema::kMaxFrameBytes ||
      (bytes[kZstdMagic.size()] & kChecksumFlag) == 0) {
    return 0;
  }
  std::size_t size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_srcSize_wrong) {
    bytes = TRY(peek(ZSTD_compressBound(content_size)));
    size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  }
  if (ZSTD_isError(size) != 0) {
    return 0;
  }
  content_.resize(content_size);
  return ZSTD_decompressDCtx(context_.get(), content_.data(), content_.size(), bytes.data(), size) ==
                 content_size
             ? size
             : 0;
}

Result<std::optional<std::string_view>> FrameReader::next() {
  while (position_ < size_) {
    if (const std::size_t size = TRY(decompress_here()); size > 0) {
      position_ += size;
      return std::optional<std::string_view>(content_);
    }
    const std::string_view bytes = TRY(peek(2 * kZstdMagic.size()));
    failed_frames_ += bytes.starts_with(kZstdMagic) ? 1 : 0;
    // A magic may begin in the last bytes.
    const std::size_t unsure = bytes.size() > kZstdMagic.size() ? kZstdMagic.size() - 1 : 0;
    const std::uint64_t skipped = failed_frames_ > kMaxFailedFrames
                                      ? size_ - position_
                                      : std::min(bytes.find(kZstdMagic, 1), bytes.size() - unsure);
    position_ += skipped;
    damaged_bytes_ += skipped;
  }
  return std::optional<std::string_view>();
}

}  // namespace infertrace
