// Keeps a host to one tracing session. The lock is an flock, so the kernel frees it however the holder dies;
// the file's text only says who holds it.
#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "cli/signals.h"

namespace infertrace {

// How the holder treats a session that wants the lock.
enum class LockManners : std::uint8_t { Keeps, ServesAndKeeps, ServesAndYields };

class SessionLock {
 public:
  // Empty if a stop was requested while waiting. An agent that yields is asked to, except by another agent.
  static Result<std::optional<SessionLock>> acquire(const std::string& path, LockManners manners,
                                                    std::int64_t wait_ns, Signals& signals);

  const std::string& path() const { return path_; }
  bool yields() const { return manners_ == LockManners::ServesAndYields; }
  void release();
  // Returns false if another session has it.
  bool try_take();

 private:
  SessionLock(std::string path, LockManners manners, Fd file)
      : path_(std::move(path)), manners_(manners), file_(std::move(file)) {}

  std::string path_;
  LockManners manners_;
  Fd file_;
};

// Describes the session that holds the lock, without touching the lock.
std::optional<std::string> describe_lock_holder(const std::string& path);

}  // namespace infertrace
