// What the native and the Java calls of one process have in common: its identity, its models, and the
// places where one layer's spans meet the other's.
#pragma once

#include <unordered_map>

#include "capture/model_table.h"
#include "capture/overhead_meter.h"
#include "capture/record.h"

namespace infertrace {

class ProcessScope {
 public:
  ProcessScope(pid_t pid, Definitions& definitions, const StalenessCheck& is_stale, const HitCosts& hit_costs,
               EventSink& sink);
  void inherit(const ProcessScope& parent);
  // Takes from an IT_RECORD_FOUND what /proc no longer shows.
  void found(const it_header& record);
  bool has_made_calls() const { return process_.id != 0; }

  pid_t pid() const { return process_.pid; }
  // Defines the process on first use.
  ProcessId id();
  Definitions& definitions() { return definitions_; }
  const HitCosts& hit_costs() const { return hit_costs_; }
  EventSink& sink() { return sink_; }
  ModelTable& models() { return models_; }

  // A new span that begins at `record`. The caller fills in the rest and sends it.
  SpanBegin new_span(SpanKind kind, const it_header& record, NameId name);
  void finish();

  // The name in a record, as the probe's pattern cuts it. Empty if it was not read or does not match.
  const std::string& name_in(const Record& record, const Probe& probe);

  // A load that was given no path takes the first model that a call inside it offers.
  void await_model(SpanId load) { offered_models_[load] = 0; }
  void offer_model(SpanId load, ModelId model);
  ModelId take_model(SpanId load);

  // The Java span that native calls on a thread belong to, or 0.
  SpanId java_span_on(std::uint32_t tid) const;
  void set_java_span(std::uint32_t tid, SpanId span);

 private:
  // Returns false if the process is gone.
  bool describe();

  Definitions& definitions_;
  const HitCosts& hit_costs_;
  EventSink& sink_;
  ModelTable models_;
  ProcessDefined process_;  // its id is 0 until id() is called
  std::map<const Probe*, std::unordered_map<std::string, std::string>> cut_names_;
  std::unordered_map<SpanId, ModelId> offered_models_;
  std::unordered_map<std::uint32_t, SpanId> java_spans_;
};

// A larger size means that a private layout has changed, and that the read found something else.
inline bool is_plausible_size(std::int64_t size) {
  constexpr std::int64_t kLargest = 1LL << 31;
  return size >= 0 && size <= kLargest;
}

}  // namespace infertrace
