#include "capture/spans/operator_spans.h"

#include "capture/proc.h"
#include "capture/readers/ort_kernels.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxLabels = 65536;
constexpr std::size_t kMaxTables = 4096;

}  // namespace

void OperatorSpans::opened(Frame& frame, const Record& entry) {
  const FunctionPlan& function = *frame.function;
  if (entry.field(IT_KEEP) == 0 ||
      (function.probe->outermost && frame.within.operation == function.runtime)) {
    return;
  }
  const Named named = name_of(frame, entry);
  frame.node = named.node;
  // One that may decline the work is reported when it has ended.
  if (named.name != 0 && function.probe->success == Success::Always) {
    frame.span = begin(frame, named);
    frame.within.operation = function.runtime;
  }
}

void OperatorSpans::closed(const Frame& frame, const FrameEnd& end) {
  const Success success = frame.function->probe->success;
  SpanId span = frame.span;
  if (success != Success::Always && outcome_of(success, end) == Outcome::Ok) {
    span = begin(frame, {scope_.definitions().name(frame.function->name), frame.node});
  }
  if (span != 0) {
    end_span(scope_, {.id = span, .outcome = outcome_of(Success::Always, end)}, end);
  }
}

SpanId OperatorSpans::begin(const Frame& frame, Named named) {
  const FunctionPlan& function = *frame.function;
  SpanBegin span = make_begin(scope_, frame, SpanKind::Operator, named.name);
  span.node = named.node;
  span.stack = 0;
  span.runtime = scope_.definitions().name(function.runtime->name);
  const Surroundings& within = frame.within;
  const bool stands_alone = within.inference == nullptr && within.operation == nullptr && within.load == 0;
  if (stands_alone && (function.probe->on_workers || workers_.contains(frame.entry.tid))) {
    inferences_.assign_to_open(*function.runtime, span);
  }
  scope_.sink().accept(span);
  return span.id;
}

OperatorSpans::Named OperatorSpans::name_of(const Frame& frame, const Record& entry) {
  const Probe& probe = *frame.function->probe;
  Definitions& definitions = scope_.definitions();
  if (probe.reader == OperatorReader::OrtKernels) {
    return from_table(frame);
  }
  if (probe.reader == OperatorReader::Label) {
    const auto label = labels_.find({frame.function->runtime, frame.handle});
    return label != labels_.end() ? Named{label->second} : unknown();
  }
  const NameId node = entry.node.empty() ? 0 : definitions.bounded_name(entry.node);
  if (!probe.reads.has(Field::Name)) {
    return {definitions.name(frame.function->name), node};
  }
  if (entry.name.empty()) {
    return unknown();
  }
  const std::string& name = scope_.name_in(entry, probe);
  return {name.empty() ? 0 : definitions.bounded_name(name), node};
}

OperatorSpans::Named OperatorSpans::from_table(const Frame& frame) {
  const Handle handle{frame.function->runtime, frame.handle};
  if (tables_.size() >= kMaxTables) {
    tables_.clear();
  }
  const auto [table, is_new] = tables_.try_emplace(handle);
  if (is_new) {
    const pid_t thread = live_thread(scope_.pid()).value_or(scope_.pid());
    const std::vector<OrtKernel> kernels = read_ort_kernels(thread, handle.address, frame.token);
    for (const OrtKernel& each :
         scope_.models().is_stale({handle.runtime, 0}) ? std::vector<OrtKernel>() : kernels) {
      table->second[each.index] = {scope_.definitions().bounded_name(each.type),
                                   each.node.empty() ? 0 : scope_.definitions().bounded_name(each.node)};
    }
  }
  const auto found = table->second.find(frame.token);
  return found != table->second.end() ? found->second : unknown();
}

OperatorSpans::Named OperatorSpans::unknown() {
  scope_.sink().accept(
      Warning{"operator_unnamed",
              "the names of some operators could not be read, and they are counted as (unknown)"});
  return {scope_.definitions().name("(unknown)")};
}

void OperatorSpans::labelled(const FunctionPlan& function, const Record& record) {
  if (labels_.size() >= kMaxLabels) {
    labels_.clear();
  }
  const Handle handle{function.runtime, record.field(IT_HANDLE).value_or(0)};
  const std::string& name = scope_.name_in(record, *function.probe);
  if (record.name.empty()) {
    labels_.erase(handle);
  } else {
    labels_[handle] = name.empty() ? 0 : scope_.definitions().bounded_name(name);
  }
}

void OperatorSpans::add_worker(const Record& record) {
  if (record.field(IT_KEEP) != 0) {
    workers_.insert(record.header.tid);
  }
}

}  // namespace infertrace
