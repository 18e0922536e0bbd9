#include "recording/frame_writer.h"

#include <zstd.h>

#include <chrono>
#include <thread>

#include "base/proto_writer.h"
#include "recording/schema.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxWaitingBytes = schema::kMaxFrameBytes / 2;

class Compressor {
 public:
  Compressor() { ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1); }

  Result<std::string> compress(const std::string& fields) {
    const std::string content = ProtoWriter().text(schema::Recording::Frames, fields).bytes();
    std::string frame(ZSTD_compressBound(content.size()), '\0');
    const std::size_t size =
        ZSTD_compress2(context_.get(), frame.data(), frame.size(), content.data(), content.size());
    if (ZSTD_isError(size) != 0) {
      return fail(std::string("cannot compress the recording: ") + ZSTD_getErrorName(size));
    }
    frame.resize(size);
    return frame;
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), &ZSTD_freeCCtx};
};

Result<> store(const EncodedFrame& frame, Compressor& compressor, RecordingFile& file) {
  std::string compressed = TRY(compressor.compress(frame.fields));
  if (!file.has_room_for(compressed.size())) {
    TRY(file.rotate());
    compressed = TRY(compressor.compress(frame.fields + *frame.earlier_notes));
  }
  return file.append(compressed);
}

}  // namespace

FrameWriter::FrameWriter(std::unique_ptr<RecordingFile> file) : shared_(std::make_shared<Shared>()) {
  shared_->file = std::move(file);
  std::thread(run, shared_).detach();
}

FrameWriter::~FrameWriter() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->changed.notify_all();
}

void FrameWriter::run(const std::shared_ptr<Shared>& shared) {
  Compressor compressor;
  std::unique_lock lock(shared->mutex);
  while (!shared->error) {
    shared->changed.wait(lock, [&] { return shared->closed || !shared->queue.empty(); });
    if (shared->closed) {
      break;
    }
    const EncodedFrame frame = std::move(shared->queue.front());
    shared->queue.pop_front();
    lock.unlock();
    const Result<> stored = store(frame, compressor, *shared->file);
    lock.lock();
    shared->waiting_bytes -= frame.fields.size();
    shared->error = stored ? std::nullopt : std::optional(stored.error());
    shared->changed.notify_all();
  }
}

bool FrameWriter::write(EncodedFrame frame) {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->error || shared_->waiting_bytes + frame.fields.size() > kMaxWaitingBytes) {
    return false;
  }
  shared_->waiting_bytes += frame.fields.size();
  shared_->queue.push_back(std::move(frame));
  shared_->changed.notify_all();
  return true;
}

bool FrameWriter::flush(std::int64_t timeout_ns) {
  std::unique_lock lock(shared_->mutex);
  return shared_->changed.wait_for(lock, std::chrono::nanoseconds(timeout_ns),
                                   [&] { return shared_->error || shared_->waiting_bytes == 0; });
}

std::optional<Error> FrameWriter::error() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->error;
}

}  // namespace infertrace
