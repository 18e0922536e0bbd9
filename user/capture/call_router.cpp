#include "capture/call_router.h"

namespace infertrace {

CallRouter::Process& CallRouter::process(pid_t pid) {
  if (latest_ != nullptr && latest_->scope.pid() == pid) {
    return *latest_;
  }
  std::unique_ptr<Process>& state = processes_[pid];
  if (!state) {
    state = std::make_unique<Process>(pid, *this);
  }
  return *(latest_ = state.get());
}

void CallRouter::handle(const Record& record) {
  const it_header& header = record.header;
  const auto pid = static_cast<pid_t>(header.pid);
  if (header.kind == IT_RECORD_EXEC || header.kind == IT_RECORD_PROCESS_EXIT) {
    end_process(pid);
    return;
  }
  // With several threads, one's exit can be reported after the whole process's.
  if (header.kind == IT_RECORD_THREAD_EXIT && !processes_.contains(pid)) {
    return;
  }
  Process& state = process(pid);
  switch (header.kind) {
    case IT_RECORD_ENTRY:
      if (!state.pairer.enter(record, sites_.function_at(header.site))) {
        sink_.accept(Loss{LossCause::TooManyOpenCalls, 1});
      }
      break;
    case IT_RECORD_MARK:
      state.spans.marked(sites_.function_at(header.site), record);
      break;
    case IT_RECORD_RETURN:
    case IT_RECORD_DEPARTURE:
      state.pairer.leave(record);
      break;
    case IT_RECORD_JAVA:
      state.java.handle(record);
      break;
    case IT_RECORD_TOKENS:
      state.spans.note_tokens(record);
      break;
    case IT_RECORD_NEW_CODE:
      state.stacks.forget();
      break;
    case IT_RECORD_THROW:
      state.pairer.thrown(header);
      break;
    case IT_RECORD_CATCH:
      state.pairer.caught(header);
      break;
    case IT_RECORD_THREAD_EXIT:
      state.pairer.thread_ended(header);
      state.spans.thread_ended(header.tid);
      state.scope.set_java_span(header.tid, 0);
      break;
    case IT_RECORD_FOUND:
      state.scope.found(header);
      break;
    case IT_RECORD_FORK:
      state.scope.inherit(process(static_cast<pid_t>(header.link)).scope);
      state.spans.inherit(process(static_cast<pid_t>(header.link)).spans);
      break;
    default:
      break;
  }
}

AgentPhase CallRouter::agent_phase(pid_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() ? found->second->gpu.phase() : AgentPhase::Silent;
}

void CallRouter::finish_gpu() {
  for (const auto& [pid, state] : processes_) {
    state->gpu.finish();
  }
}

void CallRouter::interrupt() {
  for (const auto& [pid, state] : processes_) {
    state->pairer.abandon_all();
    state->spans.interrupt();
    state->scope.models().forget_names();
  }
}

void CallRouter::end_process(pid_t pid) {
  latest_ = nullptr;
  if (const auto ended = processes_.extract(pid)) {
    ended.mapped()->pairer.abandon_all();
    ended.mapped()->spans.interrupt();
    ended.mapped()->java.finish();
    ended.mapped()->gpu.finish();
    ended.mapped()->scope.finish();
  }
}

}  // namespace infertrace
