#include "metrics/otlp/channel.h"

#include <fmt/core.h>

#include <random>
#include <utility>

#include "base/clock.h"
#include "metrics/otlp/encoding.h"

namespace infertrace {
namespace {

using std::chrono::nanoseconds;

constexpr std::int64_t kFirstBackoffNs = 500 * kMillisecond;
constexpr std::int64_t kLongestBackoffNs = 30 * kSecond;
constexpr std::int64_t kKeepTryingNs = 300 * kSecond;

bool is_success(const HttpReply& reply) {
  return reply.status / 100 == 2;
}

bool is_retryable(const HttpReply& reply) {
  return reply.status == 0 || reply.status == 429 || (reply.status >= 502 && reply.status <= 504);
}

// So that the agents of a fleet do not all come back at once.
std::int64_t with_jitter(std::int64_t wait_ns) {
  std::random_device random;
  return std::uniform_int_distribution<std::int64_t>(wait_ns * 3 / 4, wait_ns * 5 / 4)(random);
}

}  // namespace

Channel::Channel(Endpoint endpoint, Supply supply)
    : client_(std::move(endpoint)), supply_(std::move(supply)), thread_([this] { run(); }) {}

Channel::~Channel() {
  close(0);
  join();
}

void Channel::hurry() {
  const std::scoped_lock lock(mutex_);
  is_hurried_ = true;
  changed_.notify_all();
}

void Channel::close(std::int64_t deadline_ns) {
  const std::scoped_lock lock(mutex_);
  deadline_ns_ = deadline_ns;
  changed_.notify_all();
}

void Channel::join() {
  if (thread_.joinable()) {
    thread_.join();
  }
}

ChannelCounts Channel::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

bool Channel::is_overdue() const {
  const std::scoped_lock lock(mutex_);
  return deadline_ns_ && monotonic_ns() >= *deadline_ns_;
}

void Channel::run() {
  for (bool is_last = false; !is_last;) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, nanoseconds(supply_.period_ns),
                        [this] { return std::exchange(is_hurried_, false) || deadline_ns_; });
      is_last = deadline_ns_.has_value();
    }
    while (auto parcel = supply_.next()) {
      const bool is_full = parcel->is_full;
      deliver(std::move(*parcel));
      if (!is_full) {
        break;
      }
    }
  }
}

void Channel::deliver(Parcel parcel) {
  const std::int64_t began_ns = monotonic_ns();
  for (std::int64_t wait_ns = kFirstBackoffNs; !is_overdue();
       wait_ns = std::min(2 * wait_ns, kLongestBackoffNs)) {
    const HttpReply reply = client_.post(parcel.body, [this] { return is_overdue(); });
    count(parcel, reply);
    if (is_success(reply)) {
      return;
    }
    if (!is_retryable(reply) || !back_off(with_jitter(wait_ns), reply.retry_after_ns) ||
        monotonic_ns() - began_ns > kKeepTryingNs) {
      break;
    }
    if (supply_.is_cumulative) {
      parcel = supply_.next().value_or(Parcel());
    }
  }
  const std::scoped_lock lock(mutex_);
  counts_.dropped_items += parcel.items;
}

void Channel::count(const Parcel& parcel, const HttpReply& reply) {
  const std::scoped_lock lock(mutex_);
  const std::string url = client_.endpoint().shown_url();
  if (!is_success(reply)) {
    ++counts_.failed_requests;
    // That a request was cut short at the end says less than why the one before it failed.
    if (deadline_ns_ && monotonic_ns() >= *deadline_ns_ && !counts_.problem.empty()) {
      return;
    }
    counts_.problem = reply.status != 0 ? fmt::format("{} answered with status {}", url, reply.status)
                                        : fmt::format("{} cannot be reached ({})", url, reply.problem);
    return;
  }
  const std::uint64_t rejected = rejected_in(reply.body);
  counts_.failed_requests += rejected > 0 ? 1 : 0;
  counts_.problem = rejected > 0 ? url + " refused part of a request" : "";
  counts_.dropped_items += std::min(rejected, parcel.items);
  counts_.sent_items += parcel.items - std::min(rejected, parcel.items);
}

// Closing cuts a wait of the tracer's own choice short, but not one that the collector asked for.
bool Channel::back_off(std::int64_t wait_ns, std::int64_t asked_ns) {
  std::unique_lock lock(mutex_);
  const std::int64_t earliest_ns = monotonic_ns() + std::max(asked_ns, kFirstBackoffNs / 2);
  changed_.wait_for(lock, nanoseconds(std::max(wait_ns, asked_ns)),
                    [this] { return deadline_ns_.has_value(); });
  if (deadline_ns_ && earliest_ns >= *deadline_ns_) {
    deadline_ns_ = 0;
    return false;
  }
  lock.unlock();
  std::this_thread::sleep_for(nanoseconds(earliest_ns - monotonic_ns()));
  return true;
}

}  // namespace infertrace
