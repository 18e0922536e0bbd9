// Posts to one URL through libcurl. That is loaded only when needed, since it and the libraries that it needs
// would add to every trace's start and memory.
#pragma once

#include <functional>
#include <memory>

#include "metrics/otlp/settings.h"

namespace infertrace {

struct HttpReply {
  long status = 0;      // 0 if none came
  std::string problem;  // then why
  std::int64_t retry_after_ns = 0;
  std::string body;  // its start
};

class HttpClient {
 public:
  // Must be called before there are threads.
  static Result<> load_library();

  explicit HttpClient(Endpoint endpoint);
  // Ends early, within a second, once `give_up` returns true.
  HttpReply post(std::string body, const std::function<bool()>& give_up);
  const Endpoint& endpoint() const { return endpoint_; }

 private:
  struct Closer {
    void operator()(void* handle) const;
  };

  Endpoint endpoint_;
  std::unique_ptr<void, Closer> handle_;
};

}  // namespace infertrace
