// The socket beside the lock file, over which `infertrace summary` asks a session. Only root can use it.
#pragma once

#include <functional>
#include <string>

#include "base/fd.h"
#include "cli/options.h"

namespace infertrace {

struct SummaryRequest {
  OutputFormat format = OutputFormat::Table;
  GroupBy by = GroupBy::Model;
  std::size_t width = 0;
  bool colour = false;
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

 private:
  std::string path_;
  Fd socket_;
  std::vector<Fd> clients_;  // whose requests have yet to come
};

Result<std::string> ask_session(const std::string& lock_file, const SummaryRequest& request);

}  // namespace infertrace
