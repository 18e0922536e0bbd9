// The socket beside the lock file, over which `infertrace summary` asks a session, and a session asks an
// agent for the lock. Only root can use it.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/fd.h"
#include "cli/options.h"

namespace infertrace {

struct SummaryRequest {
  OutputFormat format = OutputFormat::Table;
  GroupBy by = GroupBy::Model;
  std::size_t width = 0;
  bool colour = false;
  std::set<std::int32_t> pids;  // empty for all
};

class ControlSocket {
 public:
  // The lock must be held.
  static Result<std::unique_ptr<ControlSocket>> listen(const std::string& lock_file);
  ControlSocket(std::string path, Fd socket) : path_(std::move(path)), socket_(std::move(socket)) {}
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket() { ::unlink(path_.c_str()); }

  // Answers those who have asked, and waits for nobody.
  void serve(const std::function<std::string(const SummaryRequest&)>& answer);
  // The connection of a session that wants the lock, if one has asked.
  Fd take_yield_request() { return std::exchange(yield_request_, {}); }

 private:
  std::string path_;
  Fd socket_;
  Fd yield_request_;
  std::vector<Fd> clients_;  // whose requests have yet to come
};

Result<std::string> ask_session(const std::string& lock_file, const SummaryRequest& request);
// Empty if no session listens.
Fd ask_to_yield(const std::string& lock_file);
bool has_hung_up(const Fd& connection);

}  // namespace infertrace
