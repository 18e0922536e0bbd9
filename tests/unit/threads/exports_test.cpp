// Calls come in on one thread, while others serve and send what is made of them.
#include <gtest/gtest.h>

#include <cstdlib>
#include <future>

#include "base/text.h"
#include "metrics/metrics_server.h"
#include "metrics/otlp/exporter.h"
#include "metrics/prometheus_text.h"
#include "tests/unit/threads/sockets.h"

namespace infertrace {
namespace {

class ExportThreads : public testing::Test {
 public:
  void SetUp() override { metrics.start({}); }

  const Call& next_call() {
    ++call.begin.id;
    metrics.call(call);
    return call;
  }

  const std::string name = "run";
  const ModelDefined model{1, "runtime", "net"};
  Call call{{.process = 1, .name = 1}, std::make_shared<ProcessDefined>(1, 42), &model, &name, nullptr, 1000};
  MetricSink metrics{GroupBy::Model, {}};
};

std::uint64_t scrape_inferences(std::uint16_t port) {
  const Fd client = loopback_socket(::connect, port);
  write_all(client.get(), "GET /metrics HTTP/1.0\r\n\r\n");
  const std::string page = read_to_end(client);
  for (const std::string_view line : split(page, '\n')) {
    if (line.starts_with("infertrace_inferences_total")) {
      return parse_integer<std::uint64_t>(line.substr(line.rfind(' ') + 1)).value_or(0);
    }
  }
  return 0;
}

TEST_F(ExportThreads, ScrapesDuringCallsSeeACountThatOnlyGrows) {
  const auto server = std::move(MetricsServer::listen("127.0.0.1:0").value());
  const auto port = static_cast<std::uint16_t>(std::stoi(server->address().substr(sizeof "127.0.0.1")));
  ASSERT_TRUE(server->start({[this] { return prometheus_text(metrics.snapshot()); }, [] { return true; }}));
  next_call();
  auto scraper = std::async(std::launch::async, [port] {
    std::vector<std::uint64_t> counts(20);
    std::ranges::generate(counts, [port] { return scrape_inferences(port); });
    return counts;
  });
  while (scraper.wait_for(std::chrono::microseconds(100)) != std::future_status::ready) {
    next_call();
    EXPECT_EQ(server->bad_clients(), 0U);
  }
  const std::vector<std::uint64_t> counts = scraper.get();
  EXPECT_GT(counts.front(), 0U);
  EXPECT_TRUE(std::ranges::is_sorted(counts));
  EXPECT_EQ(scrape_inferences(port), call.begin.id);
}

std::string read_request(const Fd& client) {
  constexpr std::string_view kLength = "Content-Length: ";
  constexpr std::string_view kBlankLine = "\r\n\r\n";
  std::string request;
  while (read_more(client, request)) {
    const std::size_t blank = request.find(kBlankLine);
    if (blank != std::string::npos &&
        request.size() - blank - kBlankLine.size() >=
            std::stoul(request.substr(request.find(kLength) + kLength.size()))) {
      break;
    }
  }
  return request;
}

struct Collected {
  std::uint64_t spans = 0;
  std::uint64_t metric_requests = 0;
};

// Until the socket is shut down. Each span holds the function's name once.
Collected collect(const Fd& listener, const std::string& function) {
  Collected all;
  while (const Fd client{::accept(listener.get(), nullptr, nullptr)}) {
    const std::string request = read_request(client);
    all.metric_requests += request.starts_with("POST /metrics") ? 1 : 0;
    for (std::size_t at = 0; (at = request.find(function, at + 1)) != std::string::npos;) {
      ++all.spans;
    }
    write_all(client.get(), "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
  }
  return all;
}

TEST_F(ExportThreads, TheCollectorGetsEachSpanOnce) {
  constexpr std::uint64_t kSpans = 300;
  const std::string function = "a_name_of_its_own";
  call.name = &function;
  ::setenv("no_proxy", "*", 1);
  ASSERT_TRUE(HttpClient::load_library());
  const Fd listener = loopback_socket(::bind, 0);
  ASSERT_EQ(::listen(listener.get(), 4), 0);
  auto collector = std::async(std::launch::async, [&] { return collect(listener, function); });
  const std::string url = "http://127.0.0.1:" + std::to_string(port_of(listener));
  OtlpExporter exporter({.metrics = Endpoint{url + "/metrics", {}, kTestPatienceNs},
                         .traces = Endpoint{url + "/traces", {}, kTestPatienceNs},
                         .metrics_period_ns = kMillisecond,
                         .spans_period_ns = kMillisecond,
                         .queued_spans = kSpans,
                         .spans_per_request = 16,
                         .spans = {.enabled = true}},
                        metrics);
  exporter.start({});
  while (call.begin.id < kSpans) {
    exporter.call(next_call());
  }
  const std::int64_t deadline_ns = monotonic_ns() + kTestPatienceNs;
  while (exporter.counts().sent_items < kSpans && monotonic_ns() < deadline_ns) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  exporter.finish();
  ::shutdown(listener.get(), SHUT_RDWR);
  const Collected collected = collector.get();
  EXPECT_EQ(collected.spans, kSpans);
  EXPECT_GT(collected.metric_requests, 0U);
  EXPECT_EQ(exporter.counts().sent_items, kSpans);
  EXPECT_EQ(exporter.counts().dropped_items, 0U);
}

}  // namespace
}  // namespace infertrace
