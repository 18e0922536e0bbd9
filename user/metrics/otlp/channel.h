// Sends one signal to a collector from a thread of its own, and tries again as the OTLP specification says.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "metrics/otlp/http_client.h"

namespace infertrace {

struct Parcel {
  std::string body;
  std::uint64_t items = 0;
  bool is_full = false;  // so more may be waiting
};

struct ChannelCounts {
  std::uint64_t failed_requests = 0;
  std::uint64_t sent_items = 0;
  std::uint64_t dropped_items = 0;
  std::string problem;  // the latest, unless a request has succeeded since
};

class Channel {
 public:
  struct Supply {
    std::int64_t period_ns = 0;
    std::function<std::optional<Parcel>()> next;
    // Each parcel holds all that earlier ones did, so a second try takes a fresh one.
    bool is_cumulative = false;
  };

  Channel(Endpoint endpoint, Supply supply);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // Sends before the period is over.
  void hurry();
  // Sends what is left, and gives up at the deadline. join() waits for that.
  void close(std::int64_t deadline_ns);
  void join();
  ChannelCounts counts() const;

 private:
  void run();
  void deliver(Parcel parcel);
  void count(const Parcel& parcel, const HttpReply& reply);
  // Returns false if the channel is to end first.
  bool back_off(std::int64_t wait_ns, std::int64_t asked_ns);
  bool is_overdue() const;

  HttpClient client_;
  Supply supply_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool is_hurried_ = false;
  std::optional<std::int64_t> deadline_ns_;
  ChannelCounts counts_;
  std::thread thread_;
};

}  // namespace infertrace
