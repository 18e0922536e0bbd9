#include "capture/jvm/attach_client.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <csignal>

#include "base/clock.h"
#include "base/text.h"
#include "capture/jvm/attach_guard.h"
#include "capture/jvm/jvm_replies.h"
#include "capture/jvm/target_files.h"

namespace infertrace {
namespace {

constexpr int kPollMs = 2;
constexpr std::int64_t kPendingRequestNs = 30 * kSecond;

tl::unexpected<Error> no_answer() {
  return fail("it did not answer in time", "try again when it is neither stopped nor in a long pause");
}

class Listener {
 public:
  Listener(pid_t pid, const ProcessIdentity& identity)
      : pid_(pid),
        identity_(identity),
        folder_(open_in_root(pid, "/tmp", O_PATH | O_DIRECTORY)),
        trigger_(fmt::format(".attach_pid{}", identity.own_pid)) {}

  Result<Fd> connect(const KeepWaiting& keep_waiting) {
    while (!find_socket()) {
      if (const Result<> asked = ask_for_socket(); !asked && asked.error().kind != ErrorKind::Busy) {
        return fail(asked.error());
      }
      // The trigger stays: without it, a signal that is still pending would print the JVM's threads.
      if (!keep_waiting()) {
        return no_answer();
      }
      ::poll(nullptr, 0, kPollMs);
    }
    const ActingAs user(identity_);
    ::unlinkat(folder_.get(), trigger_.c_str(), 0);
    Fd connection(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    socket_.self_path().copy(address.sun_path, sizeof address.sun_path - 1);
    ucred peer{};
    socklen_t size = sizeof peer;
    if (::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid != pid_) {
      return fail(fmt::format("it is not listening on /tmp/.java_pid{}", identity_.own_pid),
                  "remove that file if another process left it");
    }
    return connection;
  }

  bool find_socket() {
    const std::string name = fmt::format(".java_pid{}", identity_.own_pid);
    socket_ = Fd(::openat(folder_.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status{};
    return socket_ && ::fstat(socket_.get(), &status) == 0 && S_ISSOCK(status.st_mode);
  }

 private:
  // A second signal would print the JVM's threads, so a fresh trigger file means that someone has asked.
  Result<> ask_for_socket() {
    struct stat status{};
    const bool exists = ::fstatat(folder_.get(), trigger_.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (asked_ || (exists && unix_ns() - (status.st_mtim.tv_sec * kSecond) < kPendingRequestNs)) {
      return {};
    }
    TRY(check_may_signal(pid_));
    {
      const ActingAs user(identity_);
      if (exists) {
        ::unlinkat(folder_.get(), trigger_.c_str(), 0);
      }
      const Fd made(::openat(folder_.get(), trigger_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
      if (!made) {
        return fail("its /tmp cannot be written to: " + errno_text(), "give it a writable /tmp",
                    errno == EEXIST && !exists ? ErrorKind::Busy : ErrorKind::Failure);
      }
    }
    asked_ = true;
    if (!find_socket()) {
      ::kill(pid_, SIGQUIT);
    }
    return {};
  }

  pid_t pid_;
  ProcessIdentity identity_;
  Fd folder_;
  std::string trigger_;
  Fd socket_;
  bool asked_ = false;
};

Result<std::string> read_reply(const Fd& connection, const KeepWaiting& keep_waiting) {
  std::string reply;
  std::array<char, 4096> chunk{};
  while (reply.size() <= kMaxAttachReplyBytes) {
    const ssize_t count = ::read(connection.get(), chunk.data(), chunk.size());
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
      break;
    }
    if (count > 0) {
      reply.append(chunk.data(), static_cast<std::size_t>(count));
      continue;
    }
    if (!keep_waiting()) {
      return no_answer();
    }
    pollfd readable{.fd = connection.get(), .events = POLLIN};
    ::poll(&readable, 1, kPollMs);
  }
  return reply;
}

}  // namespace

Result<> check_attachable(pid_t pid) {
  const auto identity = read_identity(pid);
  return identity && Listener(pid, *identity).find_socket() ? Result<>() : check_may_signal(pid);
}

Result<std::string> jvm_request(pid_t pid, const AttachRequest& request, const KeepWaiting& keep_waiting) {
  const auto identity = read_identity(pid);
  if (!identity) {
    return fail("it has exited");
  }
  const Fd connection = TRY(Listener(pid, *identity).connect(keep_waiting));
  const auto& [first, second, third] = request.arguments;
  const std::string message =
      join({"1", request.command, first, second, third, ""}, std::string_view("\0", 1));
  ::send(connection.get(), message.data(), message.size(), MSG_NOSIGNAL);
  return attach_reply_text(request.command, TRY(read_reply(connection, keep_waiting)));
}

}  // namespace infertrace
