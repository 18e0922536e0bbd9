// Finds the intact zstd frames of a file, whatever lies between them. Sizes are checked before anything is
// allocated for them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"

struct ZSTD_DCtx_s;

namespace infertrace {

class FrameReader {
 public:
  static Result<FrameReader> open(const std::string& path);

  // The next frame's content, good until the next call. Empty at the end of the file.
  Result<std::optional<std::string_view>> next();

  std::uint64_t size() const { return size_; }
  std::uint64_t position() const { return position_; }
  // Bytes that were passed over, since they are in no intact frame.
  std::uint64_t damaged_bytes() const { return damaged_bytes_; }
  bool starts_like_a_frame() const { return starts_like_a_frame_; }

 private:
  struct Closer {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  // At least that many bytes from the position on, unless the file ends first.
  Result<std::string_view> peek(std::size_t bytes);
  // Returns the frame's size in the file, or 0 if there is no intact one here.
  Result<std::size_t> decompress_here();

  std::string path_;
  Fd file_;
  std::unique_ptr<ZSTD_DCtx_s, Closer> context_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t damaged_bytes_ = 0;
  std::uint64_t failed_frames_ = 0;
  bool starts_like_a_frame_ = false;
  std::string buffer_;
  std::uint64_t buffer_position_ = 0;
  std::string content_;
};

}  // namespace infertrace
