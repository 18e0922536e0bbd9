// The other ends of the product's connections.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <string>

#include "base/clock.h"
#include "base/files.h"

namespace infertrace {

// Only so that a broken test ends.
constexpr std::int64_t kTestPatienceNs = 60 * kSecond;

// Returns false at the end.
inline bool read_more(const Fd& from, std::string& text) {
  std::array<char, 4096> chunk{};
  const ssize_t count = ::read(from.get(), chunk.data(), chunk.size());
  text.append(chunk.data(), std::max<ssize_t>(count, 0));
  return count > 0;
}

inline std::string read_to_end(const Fd& from) {
  std::string text;
  while (read_more(from, text)) {
  }
  return text;
}

// `action` is bind or connect. Empty if it fails.
inline Fd loopback_socket(int (*action)(int, const sockaddr*, socklen_t), std::uint16_t port) {
  Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  return action(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
             ? std::move(socket)
             : Fd();
}

inline std::uint16_t port_of(const Fd& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

}  // namespace infertrace
