// Serves /metrics and /healthz from a thread of its own, in bounded memory, so that no client holds up the
// trace.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

struct MHD_Daemon;

namespace infertrace {

class MetricsServer {
 public:
  struct Pages {
    std::function<std::string()> metrics;
    std::function<bool()> is_healthy;
  };

  // Takes the port, such as "127.0.0.1:9863" or "[::]:9863". Clients wait until start().
  static Result<std::unique_ptr<MetricsServer>> listen(const std::string& address);
  explicit MetricsServer(Fd socket) : socket_(std::move(socket)) {}
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  Result<> start(Pages pages);
  // With the port that the kernel chose for 0.
  std::string address() const;
  // Clients that sent rubbish, asked for something else, stalled or left.
  std::uint64_t bad_clients() const { return bad_clients_; }

 private:
  struct Callbacks;

  // Null if too many stalled clients hold earlier ones.
  std::shared_ptr<const std::string> metrics_page();

  Fd socket_;
  Pages pages_;
  MHD_Daemon* daemon_ = nullptr;
  std::vector<std::weak_ptr<const std::string>> sending_;
  std::atomic<std::uint64_t> bad_clients_ = 0;
};

}  // namespace infertrace
