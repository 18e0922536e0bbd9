// A session answers from threads of its own, so that a slow client holds up neither it nor another client.
#include "cli/control_socket.h"

#include <gtest/gtest.h>

#include <future>

namespace infertrace {
namespace {

TEST(ControlSocketThreads, EachClientGetsItsOwnAnswerWhole) {
  constexpr std::size_t kClients = 8;
  constexpr std::size_t kMoreThanASocketHolds = 1U << 20;
  const std::string lock = testing::TempDir() + "infertrace-lock-" + std::to_string(::getpid());
  const auto socket = std::move(ControlSocket::listen(lock).value());
  const auto answer_to = [](const SummaryRequest& request) {
    return std::string(kMoreThanASocketHolds, static_cast<char>('a' + request.width));
  };
  std::vector<std::future<bool>> clients(kClients);
  for (std::size_t width = 0; width < kClients; ++width) {
    clients[width] = std::async(std::launch::async, [&, width] {
      return ask_session(lock, {.width = width}).value_or("") == answer_to({.width = width});
    });
  }
  for (std::future<bool>& client : clients) {
    while (client.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
      socket->serve(answer_to);
    }
    EXPECT_TRUE(client.get());
  }
}

}  // namespace
}  // namespace infertrace
