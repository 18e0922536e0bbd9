#include "cli/exports.h"

#include <fmt/core.h>

#include <ctime>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/console.h"
#include "metrics/prometheus_text.h"

namespace infertrace {
namespace {

constexpr std::int64_t kStuckAfterNs = 60 * kSecond;
constexpr std::int64_t kComplainEveryNs = 600 * kSecond;

double resident_bytes() {
  const std::string text = read_file("/proc/self/statm", 256).value_or("");
  const auto pages = split(text, ' ');
  return pages.size() > 1
             ? static_cast<double>(parse_integer<std::int64_t>(pages[1]).value_or(0) * ::getpagesize())
             : 0;
}

}  // namespace

Result<std::unique_ptr<Exports>> Exports::open(const Options& options) {
  const std::optional<Endpoint>& collector =
      options.otlp.metrics ? options.otlp.metrics : options.otlp.traces;
  if (options.listen.empty() && !collector) {
    return nullptr;
  }
  auto exports = std::make_unique<Exports>(options);
  if (!options.listen.empty()) {
    exports->server_ = TRY(MetricsServer::listen(options.listen));
  }
  if (collector) {
    TRY(HttpClient::load_library());
    exports->otlp_ = std::make_unique<OtlpExporter>(options.otlp, exports->metrics_);
    print_note("sending OTLP to " + collector->shown_url());
  }
  return exports;
}

void Exports::add_to(CallSinks& sinks) {
  sinks.add(metrics_);
  if (otlp_) {
    sinks.add(*otlp_);
  }
}

Result<> Exports::start_serving() {
  if (server_) {
    TRY(server_->start({[this] { return prometheus_text(metrics_.snapshot()); },
                        [this] { return monotonic_ns() - alive_ns_ < kStuckAfterNs; }}));
    print_note(fmt::format("metrics are at http://{}/metrics", server_->address()));
  }
  return {};
}

void Exports::note_health(const SourceHealth& health) {
  using namespace metric;
  const auto set = [this](const MetricInfo& metric, std::uint64_t count, std::string_view detail = "") {
    metrics_.set(metric, static_cast<double>(count), detail);
  };
  alive_ns_ = monotonic_ns();
  set(kProcesses, health.processes);
  set(kSharedFiles, health.shared_files);
  set(kProbes, health.probes);
  set(kHits, health.hits);
  set(kFaults, health.attach_failures, "attach_failed");
  set(kFaults, health.unreadable_files, "file_unreadable");
  set(kFaults, health.vanished_processes, "process_vanished");
  metrics_.set(kCpu, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  metrics_.set(kMemory, resident_bytes());
  if (server_) {
    set(kFaults, server_->bad_clients(), "scrape_failed");
  }
  if (otlp_) {
    const ChannelCounts counts = otlp_->counts();
    set(kFaults, counts.failed_requests, "otlp_request_failed");
    set(kSpansSent, counts.sent_items);
    set(kSpansDropped, counts.dropped_items);
    log_collector(counts.problem);
  }
}

void Exports::log_collector(const std::string& problem) {
  if (!problem.empty() && (!complained_ns_ || monotonic_ns() - *complained_ns_ > kComplainEveryNs)) {
    complained_ns_ = monotonic_ns();
    print_note(fmt::format("warning: the collector at {}; the trace goes on", problem));
  }
}

void Exports::finish() {
  if (!otlp_) {
    return;
  }
  otlp_->finish();
  const ChannelCounts counts = otlp_->counts();
  if (!counts.problem.empty()) {
    print_note("warning: the last figures may not have been exported, because " + counts.problem);
  }
  if (counts.dropped_items > 0) {
    print_note(fmt::format("warning: {} could not be exported", counted(counts.dropped_items, "span")));
  }
}

}  // namespace infertrace
