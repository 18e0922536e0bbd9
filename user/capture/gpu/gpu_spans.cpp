#include "capture/gpu/gpu_spans.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "capture/gpu/cuda_terms.h"
#include "capture/kernel_support.h"
#include "capture/spans/frame_spans.h"
#include "symbols/probe_spec.h"

namespace infertrace {
namespace {

static_assert(sizeof(it_gpu_item) == 48 && sizeof(it_gpu_status) == 568);

// These keep sums from overflowing.
constexpr std::uint64_t kLatestNs = 1ULL << 61;
constexpr std::uint64_t kLongestNs = 86400 * kSecond;
constexpr std::uint64_t kMostBytes = 1ULL << 42;
constexpr std::uint32_t kMostDevices = 256;
constexpr std::size_t kMaxNameBytes = 32U << 20;
// Above every real id. Such a thread has made no traced call, so its id serves only to tell it from others.
constexpr std::int32_t kForeignThreads = 5'000'000;

template <typename Value>
std::optional<Value> take(std::string_view& bytes) {
  if (bytes.size() < sizeof(Value)) {
    return std::nullopt;
  }
  Value value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

bool is_well_formed(const it_gpu_status& status) {
  const auto is_time = [](std::int64_t time_ns) { return static_cast<std::uint64_t>(time_ns) < kLatestNs; };
  return status.state <= IT_GPU_BACKLOG && status.dropped <= UINT32_MAX && is_time(status.started_ns) &&
         is_time(status.complete_ns) && is_time(status.sample_ns) && is_time(status.cupti_sample_ns);
}

bool is_well_formed(const it_gpu_item& item) {
  if (item.kind == IT_GPU_NAME) {
    return item.bytes <= IT_GPU_MAX_NAME;
  }
  return item.kind <= IT_GPU_RELEASE && item.bytes <= kMostBytes &&
         item.place < (item.kind == IT_GPU_CALL ? kForeignThreads : kMostDevices);
}

}  // namespace

void GpuSpans::handle(const GpuBatch& batch) {
  std::string_view bytes = batch.bytes;
  const auto header = take<it_gpu_header>(bytes);
  if (header && header->records == IT_GPU_STATUS) {
    if (const auto status = take<it_gpu_status>(bytes); status && is_well_formed(*status)) {
      read_status(*status);
      return;
    }
  } else if (header && header->bytes <= bytes.size()) {
    if (phase_ == AgentPhase::Collecting) {
      read_items(bytes.substr(0, header->bytes), batch.sender.has_own_ids != 0);
    }
    return;
  }
  scope_.sink().accept(Loss{LossCause::GpuMalformed, 1});
}

void GpuSpans::read_status(const it_gpu_status& status) {
  if (phase_ == AgentPhase::Failed) {
    return;
  }
  if (status.state > IT_GPU_STOPPED) {
    phase_ = AgentPhase::Failed;
    support_.give_up_agent(scope_.pid());
    scope_.sink().accept(
        Warning{"gpu_agent_failed", fmt::format("the CUPTI agent in process {} collects nothing: {}",
                                                scope_.pid(), explain_failure(status))});
    return;
  }
  if (phase_ != AgentPhase::Collecting) {
    if (status.state == IT_GPU_STOPPED) {
      return;  // the end of an earlier trace
    }
    begin_watch(status);
  }
  if (!clock_.add_sample(status.cupti_sample_ns, status.sample_ns + clock_offset_ns_)) {
    scope_.sink().accept(Warning{"gpu_clock_step",
                                 "CUPTI's clock jumped, as it does when the time of day is set; GPU work of "
                                 "that moment may be timed or attributed wrongly"});
  }
  if (status.dropped > 0) {
    scope_.sink().accept(Loss{LossCause::GpuDropped, status.dropped});
  }
  scope_.sink().accept(GpuProgress{scope_.id(), status.complete_ns + clock_offset_ns_});
  phase_ = status.state == IT_GPU_STOPPED ? AgentPhase::Stopped : AgentPhase::Collecting;
}

void GpuSpans::begin_watch(const it_gpu_status& status) {
  clock_offset_ns_ = time_namespace_offset_ns() - time_namespace_offset_ns(scope_.pid());
  watches_driver_ = false;
  const std::int64_t started_ns = status.started_ns + clock_offset_ns_;
  scope_.sink().accept(GpuWatch{scope_.id(), GpuView::Device, started_ns, status.from_the_start != 0});
  scope_.sink().accept(Hint{fmt::format(
      "process {} now runs CUPTI ({}, version {}), which can leave its CUDA calls slower until it restarts",
      scope_.pid(), std::string_view(status.text, ::strnlen(status.text, sizeof status.text)),
      status.version)});
}

void GpuSpans::read_items(std::string_view bytes, bool has_own_ids) {
  GpuRecords out{scope_.id()};
  std::uint64_t untimed = 0;
  while (!bytes.empty()) {
    const auto item = take<it_gpu_item>(bytes);
    const std::size_t text_bytes = item && item->kind == IT_GPU_NAME ? (item->bytes + 7) / 8 * 8 : 0;
    if (!item || !is_well_formed(*item) || text_bytes > bytes.size()) {
      scope_.sink().accept(Loss{LossCause::GpuMalformed, 1});
      break;
    }
    if (item->kind == IT_GPU_NAME) {
      define(item->name, bytes.substr(0, item->bytes));
      bytes.remove_prefix(text_bytes);
    } else if (const auto record = convert(*item)) {
      out.records.push_back(*record);
    } else {
      ++untimed;
    }
  }
  if (untimed > 0) {
    scope_.sink().accept(Loss{LossCause::GpuUntimed, untimed});
  }
  if (has_own_ids) {
    translate_threads(out.records);
  }
  scope_.sink().accept(std::move(out));
}

std::optional<GpuRecord> GpuSpans::convert(const it_gpu_item& item) {
  static_assert(static_cast<int>(GpuKind::Release) == IT_GPU_RELEASE - IT_GPU_KERNEL);
  const bool is_instant = item.kind >= IT_GPU_ALLOCATION;
  const std::uint64_t duration_ns = is_instant ? 0 : item.end_ns - item.start_ns;
  if (item.start_ns == 0 || item.start_ns >= kLatestNs || duration_ns > kLongestNs) {
    return std::nullopt;
  }
  GpuRecord record{.kind = static_cast<GpuKind>(item.kind - IT_GPU_KERNEL),
                   .correlation = item.correlation,
                   .stream = item.stream,
                   .start_ns = clock_.to_monotonic(static_cast<std::int64_t>(item.start_ns)),
                   .duration_ns = static_cast<std::int64_t>(duration_ns),
                   .bytes = static_cast<std::int64_t>(item.bytes),
                   .address = is_instant ? item.end_ns : 0};
  if (record.start_ns < 0 || record.start_ns > monotonic_ns() + static_cast<std::int64_t>(kLongestNs)) {
    return std::nullopt;
  }
  (item.kind == IT_GPU_CALL ? record.tid : record.device) = static_cast<std::int32_t>(item.place);
  if (item.kind == IT_GPU_KERNEL || item.kind == IT_GPU_CALL) {
    const Name name = name_of(item);
    record.name = name.id;
    record.request = name.request;
    record.failed = item.detail != 0;
  } else if (item.kind == IT_GPU_COPY) {
    record.direction = direction_of(item.detail % IT_GPU_TO_PAGEABLE);
    record.request = (item.detail & IT_GPU_TO_PAGEABLE) != 0 ? GpuRequest::BlockingCopy : GpuRequest::Other;
  }
  return record;
}

void GpuSpans::define(std::uint64_t key, std::string_view text) {
  if (name_bytes_ > kMaxNameBytes) {
    names_.clear();
    name_bytes_ = 0;
  }
  if (const auto [entry, is_new] = names_.try_emplace(key); is_new || entry->second.text != text) {
    entry->second = {std::string(text)};
    name_bytes_ += sizeof(AgentName) + text.size();
  }
}

GpuSpans::Name GpuSpans::name_of(const it_gpu_item& item) {
  const auto found = names_.find(item.name);
  if (found == names_.end()) {
    return {scope_.definitions().name("(unknown)")};
  }
  AgentName& known = found->second;
  if (known.name.id == 0) {
    known.name = item.kind == IT_GPU_CALL ? call_name(known.text)
                                          : Name{scope_.definitions().bounded_name(demangle(known.text))};
  }
  return known.name;
}

GpuSpans::Name GpuSpans::call_name(const std::string& text) {
  const std::string plain = plain_call_name(text);
  return {scope_.definitions().bounded_name(plain), request_of(plain)};
}

void GpuSpans::translate_threads(std::vector<GpuRecord>& records) const {
  std::unordered_map<std::int32_t, std::int32_t> visible;
  for (GpuRecord& record : records) {
    const auto [entry, is_new] = visible.try_emplace(record.tid);
    if (is_new && record.tid != 0) {
      const it_own_thread thread{static_cast<__u32>(scope_.pid()), static_cast<__u32>(record.tid)};
      entry->second = support_.visible_tid(thread).value_or(kForeignThreads + record.tid);
    }
    record.tid = entry->second;
  }
}

void GpuSpans::driver_call_ended(const Frame& frame, const FrameEnd& end) {
  if (phase_ == AgentPhase::Collecting || phase_ == AgentPhase::Stopped || end.how == Ending::Abandoned) {
    return;
  }
  const std::int64_t start_ns = frame.entry.time_ns;
  if (!std::exchange(watches_driver_, true)) {
    scope_.sink().accept(GpuWatch{scope_.id(), support_.driver_view, start_ns, phase_ == AgentPhase::Silent});
  }
  const FunctionPlan& function = *frame.function;
  const Name name = call_name(function.name);
  const bool has_bytes = function.probe->reads.has(Field::Token) && frame.token <= kMostBytes;
  scope_.sink().accept(
      GpuRecords{scope_.id(),
                 {{.kind = GpuKind::Call,
                   .request = name.request,
                   .direction = direction_of(function.name),
                   .failed = outcome_of(function.probe->success, end) == Outcome::Error,
                   .name = name.id,
                   .tid = static_cast<std::int32_t>(frame.entry.tid),
                   .start_ns = start_ns,
                   .duration_ns = end.time_ns - start_ns,
                   .bytes = has_bytes ? static_cast<std::int64_t>(frame.token) : kUnknownBytes}}});
}

void GpuSpans::finish() {
  if (phase_ == AgentPhase::Collecting) {
    phase_ = AgentPhase::Stopped;
    scope_.sink().accept(
        Warning{"gpu_tail_missing", fmt::format("the last GPU records of process {} are missing: it ended "
                                                "without running its exit handlers, or did not answer",
                                                scope_.pid())});
  }
}

}  // namespace infertrace
