// Hears from the kernel of every file that a process maps as code. It puts no probe into any.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace infertrace {

struct NewMapping {
  pid_t pid = 0;
  std::int64_t time_ns = 0;
  std::uint64_t file = 0;  // a digest of its device, inode and path
  std::string_view path;
};

class MappingWatch {
 public:
  static Result<MappingWatch> open();

  // Returns false if the kernel had to drop some.
  bool read(const std::function<void(const NewMapping&)>& visit);
  // Each becomes readable when there is something to read.
  std::vector<int> fds() const;

 private:
  struct Unmapper {
    void operator()(void* address) const;
  };
  struct Buffer {
    Fd event;
    std::unique_ptr<void, Unmapper> memory;
  };

  std::vector<Buffer> buffers_;  // one for each CPU
  std::int64_t clock_offset_ns_ = 0;
};

}  // namespace infertrace
