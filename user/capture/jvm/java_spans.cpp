#include "capture/jvm/java_spans.h"

#include <algorithm>

#include "base/text.h"
#include "capture/thread_clocks.h"
#include "model/model_name.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxDefinitions = 16384;

// A time that the agent has measured itself. A false one must still fit into a recording.
std::int64_t duration_of(const Record& record) {
  constexpr std::int64_t kLongestNs = 1LL << 51;
  return std::clamp<std::int64_t>(record.values.java.value, 0,
                                  std::min<std::int64_t>(record.header.time_ns, kLongestNs));
}

Outcome outcome_of(const it_java_message& message) {
  return message.threw != 0 ? Outcome::Exception : Outcome::Ok;
}

}  // namespace

void JavaSpans::handle(const Record& record) {
  const it_java_message& message = record.values.java;
  const auto method = methods_.find(message.method);
  if (message.kind == IT_JAVA_END) {
    end(record);
  } else if (message.kind == IT_JAVA_PAUSE) {
    paused(record);
  } else if (message.kind != IT_JAVA_BEGIN && message.kind != IT_JAVA_TIMED) {
    define(record);
  } else if (method == methods_.end()) {
    // Its definition was lost.
    scope_.sink().accept(Loss{LossCause::RingFull, 1});
  } else if (method->second.rule->method == nullptr) {
    timed(record, method->second);
  } else {
    begin(record, method->second);
  }
}

void JavaSpans::define(const Record& record) {
  const it_java_message& message = record.values.java;
  const auto rule = static_cast<std::size_t>(message.value);
  if (message.kind == IT_JAVA_METHOD && rule < rules_.size() && methods_.size() < kMaxDefinitions) {
    rules_[rule].matched = true;
    methods_[message.method] = {record.text, &rules_[rule]};
  } else if (message.kind == IT_JAVA_MODEL) {
    // The agent keeps fewer than this, and defines a forgotten model again.
    if (models_.size() >= kMaxDefinitions) {
      models_.erase(models_.begin());
    }
    const std::string_view name = first_line(record.text);
    const std::string path = record.text.substr(std::min(name.size() + 1, record.text.size()));
    models_[message.model] = {std::string(name), path, record.directory_inode};
  } else if (message.kind == IT_JAVA_PROBLEM) {
    scope_.sink().accept(Warning{"function_skipped", "some Java calls are not seen: " + record.text});
  }
}

ModelId JavaSpans::model_of(const Runtime& runtime, std::uint32_t id) {
  const auto known = models_.find(id);
  if (known == models_.end()) {
    return 0;
  }
  const Model& model = known->second;
  if (model.name.empty()) {
    return scope_.models().from_load(runtime, model.path, model.directory_inode);
  }
  // The name is often that of a file, and then as generic as "model".
  const bool is_file_name = !model.path.empty() && model.name.find('/') == std::string::npos;
  const std::string name = is_file_name ? model_name(model.path + '/' + model.name) : model.name;
  return scope_.definitions().model(runtime, {.path = model.path, .name = name}, ModelSource::Java);
}

void JavaSpans::begin(const Record& record, const Method& method) {
  const it_java_message& message = record.values.java;
  const Runtime& runtime = *method.rule->runtime;
  const JavaRole role = method.rule->method->role;
  const auto parent = open_.find(message.parent);
  if (open_.contains(message.span) || (role == JavaRole::Engine && parent == open_.end())) {
    return;
  }
  // Without its handle the call could not be told to be the same as the native one inside it.
  if (message.handle == 0 && method.rule->method->captures.contains("entry.handle")) {
    scope_.sink().accept(Warning{"function_skipped", "some calls of " + method.name +
                                                         " are seen at the native layer only, because "
                                                         "their handle could not be read"});
    return;
  }
  if (open_.size() >= IT_MAX_OPEN_CALLS) {
    scope_.sink().accept(Loss{LossCause::TooManyOpenCalls, 1});
    return;
  }
  SpanBegin span = scope_.new_span(role == JavaRole::Load ? SpanKind::Load : SpanKind::Inference,
                                   record.header, scope_.definitions().name(method.name));
  span.in_java = true;
  span.parent = parent != open_.end() ? parent->second.span : 0;
  span.model = role == JavaRole::Engine ? parent->second.model : model_of(runtime, message.model);
  if (span.model == 0 && role != JavaRole::Load) {
    span.model = scope_.models().resolve({&runtime, message.handle}, 0);
  } else if (span.model == 0) {
    scope_.await_model(span.id);
  }
  if (is_plausible_size(message.value)) {
    span.batch = message.value;
  }
  open_[message.span] = {span.id,    span.parent,   record.header.tid, method.rule,
                         span.model, record.header, record.clocks};
  scope_.set_java_span(record.header.tid, span.id);
  scope_.sink().accept(std::move(span));
}

void JavaSpans::end(const Record& record) {
  const it_java_message& message = record.values.java;
  const auto node = open_.extract(message.span);
  if (!node) {
    return;
  }
  const Open& open = node.mapped();
  // A virtual thread may have moved to another carrier.
  if (scope_.java_span_on(open.tid) == open.span) {
    scope_.set_java_span(open.tid, 0);
  }
  scope_.set_java_span(record.header.tid, open.parent);
  ModelId model = open.model;
  if (open.rule->method->role == JavaRole::Load) {
    for (const ModelId other : {model_of(*open.rule->runtime, message.model), scope_.take_model(open.span)}) {
      model = model != 0 ? model : other;
    }
    model = model != 0 ? model : scope_.definitions().new_placeholder(*open.rule->runtime);
    scope_.offer_model(open.parent, model);
  }
  scope_.sink().accept(SpanEnd{.id = open.span,
                               .time_ns = record.header.time_ns,
                               .outcome = outcome_of(message),
                               .model = model,
                               .times = times_between(open.entry, open.clocks, record),
                               .pause_ns = paused_since(open.entry.time_ns)});
}

void JavaSpans::timed(const Record& record, const Method& method) {
  const it_java_message& message = record.values.java;
  SpanBegin span = scope_.new_span(SpanKind::Custom, record.header, scope_.definitions().name(method.name));
  span.time_ns -= duration_of(record);
  scope_.sink().accept(span);
  scope_.sink().accept(SpanEnd{.id = span.id,
                               .time_ns = record.header.time_ns,
                               .outcome = outcome_of(message),
                               .pause_ns = paused_since(span.time_ns)});
}

void JavaSpans::paused(const Record& record) {
  constexpr std::size_t kKept = 1024;
  const std::int64_t end_ns = record.header.time_ns;
  const std::int64_t earliest_ns = pauses_.empty() ? 0 : std::min(pauses_.back().end_ns, end_ns);
  pauses_.push_back({std::max(end_ns - duration_of(record), earliest_ns), end_ns});
  if (pauses_.size() > kKept) {
    pauses_.pop_front();
  }
}

std::int64_t JavaSpans::paused_since(std::int64_t time_ns) const {
  std::int64_t total_ns = 0;
  for (auto each = pauses_.rbegin(); each != pauses_.rend() && each->end_ns > time_ns; ++each) {
    total_ns += each->end_ns - std::max(each->start_ns, time_ns);
  }
  return total_ns;
}

void JavaSpans::finish() {
  for (const auto& [id, open] : std::exchange(open_, {})) {
    scope_.sink().accept(SpanDropped{open.span});
  }
}

}  // namespace infertrace
