#include "capture/process_scope.h"

#include <array>
#include <cstring>

#include "capture/fleet/cgroups.h"
#include "capture/proc.h"

namespace infertrace {

ProcessScope::ProcessScope(pid_t pid, Definitions& definitions, const StalenessCheck& is_stale,
                           const HitCosts& hit_costs, EventSink& sink)
    : definitions_(definitions),
      hit_costs_(hit_costs),
      sink_(sink),
      models_(pid, definitions, is_stale),
      process_{.pid = pid} {
  describe();
}

void ProcessScope::inherit(const ProcessScope& parent) {
  models_.inherit(parent.models_);
  process_.name = parent.process_.name;
  process_.labels = parent.process_.labels;
}

bool ProcessScope::describe() {
  if (const auto stat = read_stat(process_.pid)) {
    process_.name = stat->name;
  }
  auto labels = read_labels(process_.pid);
  if (labels) {
    process_.labels = std::move(*labels);
  }
  return labels.has_value();
}

void ProcessScope::found(const it_header& record) {
  std::array<char, sizeof record.sp + sizeof record.link + 1> name{};
  std::memcpy(name.data(), &record.sp, sizeof record.sp);
  std::memcpy(&name.at(sizeof record.sp), &record.link, sizeof record.link);
  if (!describe() && process_.labels.empty()) {
    process_.name = name.data();
    process_.labels = read_labels(static_cast<pid_t>(record.site)).value_or(Labels());
  }
}

ProcessId ProcessScope::id() {
  if (process_.id == 0) {
    // A worker may have renamed itself by now. One that has already exited keeps what was known.
    describe();
    process_.id = definitions_.new_process(process_);
  }
  return process_.id;
}

SpanBegin ProcessScope::new_span(SpanKind kind, const it_header& record, NameId name) {
  return {.id = definitions_.new_span(),
          .kind = kind,
          .process = id(),
          .tid = static_cast<std::int32_t>(record.tid),
          .time_ns = record.time_ns,
          .name = name};
}

const std::string& ProcessScope::name_in(const Record& record, const Probe& probe) {
  constexpr std::size_t kMaxCached = 4096;
  if (!probe.name_pattern) {
    return record.name;
  }
  auto& cached = cut_names_[&probe];
  if (cached.size() >= kMaxCached) {
    cached.clear();
  }
  const auto [entry, is_new] = cached.try_emplace(record.name);
  if (is_new) {
    entry->second = probe.name_pattern->extract(record.name).value_or("");
  }
  return entry->second;
}

void ProcessScope::finish() {
  if (process_.id != 0) {
    sink_.accept(ProcessEnded{process_.id});
  }
}

void ProcessScope::offer_model(SpanId load, ModelId model) {
  if (const auto awaiting = offered_models_.find(load);
      awaiting != offered_models_.end() && awaiting->second == 0) {
    awaiting->second = model;
  }
}

ModelId ProcessScope::take_model(SpanId load) {
  const auto offered = offered_models_.extract(load);
  return offered ? offered.mapped() : 0;
}

SpanId ProcessScope::java_span_on(std::uint32_t tid) const {
  const auto found = java_spans_.find(tid);
  return found == java_spans_.end() ? 0 : found->second;
}

void ProcessScope::set_java_span(std::uint32_t tid, SpanId span) {
  if (span == 0) {
    java_spans_.erase(tid);
  } else {
    java_spans_[tid] = span;
  }
}

}  // namespace infertrace
