// Where events come from and where they go.
#pragma once

#include <functional>

#include "base/result.h"
#include "model/event.h"

namespace infertrace {

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void accept(const Event& event) = 0;
};

struct SourceHealth {
  std::uint64_t processes = 0;
  std::uint64_t shared_files = 0;
  std::uint64_t probes = 0;
  // These only grow.
  std::uint64_t hits = 0;
  std::uint64_t attach_failures = 0;
  std::uint64_t unreadable_files = 0;
  std::uint64_t vanished_processes = 0;
};

// A source sends its events to the sink that it was made with.
class Source {
 public:
  virtual ~Source() = default;

  // Once this returns, a call that starts is seen. Returns the time from which that holds.
  // It stops waiting for a slow target once `interrupted` returns true.
  virtual Result<std::int64_t> start(const std::function<bool()>& interrupted) = 0;
  // Sends a bounded batch of what has arrived, then a watermark. Returns true if more is waiting.
  virtual bool collect() = 0;
  // Takes every probe out of the targets, and drops the calls that are open.
  virtual void pause() = 0;
  // Like start(), after a pause.
  virtual std::int64_t resume() = 0;
  // The same for the probes on operators alone.
  virtual void pause_detail() = 0;
  virtual std::int64_t resume_detail() = 0;
  // Stops observing and sends what is left. Returns the time at which it stopped.
  virtual std::int64_t stop() = 0;

  // Becomes readable when collect() should not wait for its next turn.
  virtual int wake_fd() const = 0;
  // True while nothing has arrived for so long that collect() can be called less often.
  virtual bool is_quiet() const = 0;
  virtual SourceHealth health() const = 0;
  // True once there is nothing left to observe.
  virtual bool finished() const = 0;
};

}  // namespace infertrace
