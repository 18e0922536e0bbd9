#include "cli/control_socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <filesystem>
#include <thread>

#include "base/files.h"
#include "base/text.h"

namespace infertrace {
namespace {

// A request is this word and the numbers of a SummaryRequest. The answer is text, and then a zero byte.
constexpr std::string_view kRequestWord = "summary";
constexpr std::size_t kFirstPid = 5;
constexpr std::size_t kMaxRequestBytes = 32U << 10;
// This has no answer but the release of the lock.
constexpr std::string_view kYieldRequest = "yield\n";
constexpr std::size_t kMaxClients = 16;
constexpr timeval kPatience{.tv_sec = 30, .tv_usec = 0};

std::string socket_path(const std::string& lock_file) {
  return lock_file + ".sock";
}

// An address holds about a hundred bytes, so it names the folder by a descriptor.
int with_address(const std::string& path, const Fd& socket, int (*action)(int, const sockaddr*, socklen_t)) {
  const std::filesystem::path whole = std::filesystem::absolute(path);
  const Fd folder(::open(whole.parent_path().c_str(), O_PATH | O_CLOEXEC));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string name = folder.self_path() + '/' + whole.filename().string();
  if (folder && name.copy(address.sun_path, sizeof address.sun_path - 1) < name.size()) {
    return ENAMETOOLONG;
  }
  return folder && action(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? 0
             : errno;
}

bool is_root(const Fd& peer) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  return ::getsockopt(peer.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 &&
         (credentials.uid == 0 || credentials.uid == ::geteuid());
}

std::optional<SummaryRequest> parse_request(std::string_view line) {
  const auto words = split(first_line(line), ' ');
  if (words.size() < kFirstPid || words[0] != kRequestWord) {
    return std::nullopt;
  }
  const auto number = [&](std::size_t index) {
    return parse_integer<std::uint16_t>(words[index]).value_or(UINT16_MAX);
  };
  if (number(1) > static_cast<int>(OutputFormat::Csv) || number(2) > static_cast<int>(GroupBy::Host)) {
    return std::nullopt;
  }
  SummaryRequest request{static_cast<OutputFormat>(number(1)), static_cast<GroupBy>(number(2)), number(3),
                         number(4) == 1};
  for (std::size_t index = kFirstPid; index < words.size(); ++index) {
    request.pids.insert(parse_integer<std::int32_t>(words[index]).value_or(-1));
  }
  return request;
}

void send_and_close(Fd client, std::string text) {
  ::setsockopt(client.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience);
  std::thread([client = std::move(client), text = std::move(text)] {
    ::send(client.get(), text.c_str(), text.size() + 1, MSG_NOSIGNAL);
  }).detach();
}

}  // namespace

Result<std::unique_ptr<ControlSocket>> ControlSocket::listen(const std::string& lock_file) {
  const std::string path = socket_path(lock_file);
  // One that a killed session left.
  if (struct stat status{}; ::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode)) {
    ::unlink(path.c_str());
  }
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // The file takes the socket's mode.
  ::fchmod(socket.get(), 0600);
  if (const int error = with_address(path, socket, ::bind); error != 0) {
    return fail(fmt::format("`infertrace summary` will not work, because {} cannot be made: {}", path,
                            errno_text(error)));
  }
  ::listen(socket.get(), kMaxClients);
  return std::make_unique<ControlSocket>(path, std::move(socket));
}

void ControlSocket::serve(const std::function<std::string(const SummaryRequest&)>& answer) {
  if (Fd client(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)); client && is_root(client)) {
    clients_.push_back(std::move(client));
  }
  if (clients_.size() > kMaxClients) {
    clients_.erase(clients_.begin());
  }
  for (Fd& client : clients_) {
    std::string line(kMaxRequestBytes, '\0');
    const ssize_t size = ::recv(client.get(), line.data(), line.size(), MSG_DONTWAIT);
    line.resize(std::max<ssize_t>(size, 0));
    if (line == kYieldRequest) {
      yield_request_ = std::exchange(client, {});
    } else if (const auto request = parse_request(line)) {
      send_and_close(std::move(client), answer(*request));
    } else if (size >= 0) {
      client.reset();
    }
  }
  std::erase_if(clients_, [](const Fd& client) { return !client; });
}

Result<std::string> ask_session(const std::string& lock_file, const SummaryRequest& request) {
  const Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
  }
  const int error = with_address(socket_path(lock_file), socket, ::connect);
  if (error == EACCES || error == EPERM) {
    return fail("only root can ask a session for its summary", "run infertrace with sudo", ErrorKind::Denied);
  }
  if (error != 0 || !is_root(socket)) {
    return fail("no session is running under the lock " + lock_file,
                "start one, or give the --lock-file that it has");
  }
  const std::string line =
      fmt::format("{} {} {} {} {:d} {}\n", kRequestWord, static_cast<int>(request.format),
                  static_cast<int>(request.by), request.width, request.colour, fmt::join(request.pids, " "));
  if (line.size() > kMaxRequestBytes) {
    return fail("-p names too many processes, with their descendants", "leave it out, and use --by process");
  }
  write_all(socket.get(), line);
  std::string text;
  std::array<char, 16384> chunk{};
  for (ssize_t size = 0; (size = ::read(socket.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), size);
  }
  if (!text.ends_with('\0')) {
    return fail("the session gave no answer", "it may be stopped, or may just have ended; try again");
  }
  text.pop_back();
  return text;
}

Fd ask_to_yield(const std::string& lock_file) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const bool has_asked =
      with_address(socket_path(lock_file), socket, ::connect) == 0 && write_all(socket.get(), kYieldRequest);
  return has_asked ? std::move(socket) : Fd();
}

bool has_hung_up(const Fd& connection) {
  pollfd watched{connection.get(), POLLRDHUP, 0};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace infertrace
