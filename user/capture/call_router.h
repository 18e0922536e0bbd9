// Sends each record to the pairing state of its process, which it makes at need and ends with the process.
#pragma once

#include <memory>
#include <unordered_map>

#include "capture/site_table.h"
#include "capture/span_builder.h"

namespace infertrace {

class CallRouter {
 public:
  CallRouter(const SiteTable& sites, EventSink& sink, StalenessCheck is_stale)
      : sites_(sites), sink_(sink), definitions_(sink), is_stale_(std::move(is_stale)) {}

  void handle(const Record& record);
  void end_process(pid_t pid);

 private:
  struct Process {
    SpanBuilder spans;
    CallPairer pairer{spans};
  };

  Process& process(pid_t pid);

  const SiteTable& sites_;
  EventSink& sink_;
  Definitions definitions_;
  StalenessCheck is_stale_;
  std::unordered_map<pid_t, std::unique_ptr<Process>> processes_;
};

}  // namespace infertrace
