// The few packets of Perfetto's trace format that a timeline needs. Each function appends to the trace.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/proto_writer.h"

namespace infertrace {

using TrackId = std::uint64_t;
using Arguments = std::vector<std::pair<const char*, std::variant<std::int64_t, std::string>>>;

class PerfettoPackets {
 public:
  // Must come first.
  void set_clocks(std::int64_t monotonic_ns, std::int64_t unix_ns);

  TrackId process_track(std::int32_t pid, const std::string& name);
  TrackId thread_track(std::int32_t pid, std::int32_t tid);
  // A `parent` of 0 puts it at the top.
  TrackId track(TrackId parent, const std::string& name);
  TrackId counter_track(TrackId parent, const std::string& name);

  // Arrows join the slices of one `flow`, in the order of their starts.
  void slice(TrackId track, std::int64_t start_ns, std::int64_t end_ns, const std::string& name,
             std::string_view category, const Arguments& arguments, std::uint64_t flow = 0);
  void instant(TrackId track, std::int64_t time_ns, const std::string& name, const Arguments& arguments);
  void counter(TrackId track, std::int64_t time_ns, double value);

  std::string take() { return std::exchange(trace_, {}).bytes(); }

 private:
  void add(ProtoWriter packet);
  TrackId describe(ProtoWriter descriptor);
  void add_event(TrackId track, std::int64_t time_ns, int type, ProtoWriter event);

  ProtoWriter trace_;
  TrackId last_track_ = 0;
};

}  // namespace infertrace
