#include "capture/call_pairer.h"

#include <algorithm>
#include <ranges>

#include "capture/thread_clocks.h"

namespace infertrace {
namespace {

// A call further down than this from the one above it is taken to be on another fiber's stack.
constexpr std::uint64_t kMaxNestingBytes = 1U << 20;
// Some exceptions are never seen caught, such as Rust's panics.
constexpr std::size_t kMaxThrows = 16;
constexpr std::size_t kMaxSpare = 16;

}  // namespace

bool CallPairer::enter(const Record& record, const FunctionPlan& function) {
  const it_header& entry = record.header;
  if (const auto open = calls_.find(entry.sp); open != calls_.end()) {
    Frame& latest = open->second.back();
    const bool same_caller = latest.entry.link == entry.link;
    if (same_caller && latest.function == &function && function.exits.loops_to_entry) {
      latest.latest_entry_ns = entry.time_ns;
      return true;
    }
    if (!same_caller || !latest.function->exits.tail_targets.contains(function.start)) {
      close_unseen(open);
    }
  }
  if (open_frames_ >= IT_MAX_OPEN_CALLS) {
    return false;
  }
  Thread& thread = threads_[entry.tid];
  const Frame* parent = find_parent(thread, entry);
  std::vector<Frame>& frames = frames_at(entry.sp);
  Frame frame{
      .function = &function, .entry = entry, .clocks = record.clocks, .latest_entry_ns = entry.time_ns};
  listener_.opened(frame, frames.empty() ? parent : &frames.back(), record);
  frames.push_back(frame);
  ++open_frames_;
  thread.stack.push_back(entry.sp);
  return true;
}

std::vector<Frame>& CallPairer::frames_at(std::uint64_t sp) {
  if (spare_.empty() || calls_.contains(sp)) {
    return calls_[sp];
  }
  spare_.back().key() = sp;
  const auto added = calls_.insert(std::move(spare_.back())).position;
  spare_.pop_back();
  return added->second;
}

const Frame* CallPairer::find_parent(Thread& thread, const it_header& entry) const {
  for (; !thread.stack.empty(); thread.stack.pop_back()) {
    const std::uint64_t sp = thread.stack.back();
    const auto call = calls_.find(sp);
    if (sp > entry.sp && call != calls_.end() && call->second.back().entry.tid == entry.tid) {
      return sp - entry.sp <= kMaxNestingBytes ? &call->second.back() : nullptr;
    }
  }
  return nullptr;
}

void CallPairer::leave(const Record& record) {
  const auto call = calls_.find(record.header.sp);
  if (call == calls_.end()) {
    return;
  }
  // If the times differ, records were lost in between and this is the exit of some other call.
  if (call->second.back().latest_entry_ns != static_cast<std::int64_t>(record.header.link)) {
    close_unseen(call);
    return;
  }
  const bool returned = record.header.kind == IT_RECORD_RETURN;
  close(call, {returned ? Ending::Returned : Ending::Departed, record.header.time_ns,
               returned ? &record : nullptr, &record});
}

void CallPairer::thrown(const it_header& record) {
  std::vector<Throw>& throws = threads_[record.tid].throws;
  std::erase_if(throws, [&](const Throw& each) { return each.exception == record.link; });
  if (throws.size() >= kMaxThrows) {
    throws.erase(throws.begin());
  }
  throws.push_back({record.link, record.sp, record.time_ns});
}

// The catching function calls the runtime with the same stack pointer as it called the function that threw,
// so the calls that were unwound lie between the two, that one included.
void CallPairer::caught(const it_header& record) {
  std::vector<Throw>& throws = threads_[record.tid].throws;
  const auto match = std::ranges::find(throws, record.link, &Throw::exception);
  if (match == throws.end()) {
    return;
  }
  const std::uint64_t throw_sp = match->sp;
  throws.erase(match);
  for (auto above = calls_.upper_bound(throw_sp); above != calls_.end() && above->first <= record.sp;) {
    above = close(above, {Ending::Threw, record.time_ns});
  }
}

// Only the calls on the thread's own stack end with it. One on a fiber's may yet be resumed elsewhere.
void CallPairer::thread_ended(const it_header& record) {
  const auto thread = threads_.find(record.tid);
  if (thread == threads_.end()) {
    return;
  }
  for (const std::uint64_t sp : std::views::reverse(thread->second.stack)) {
    const auto call = calls_.find(sp);
    if (call != calls_.end() && call->second.back().entry.tid == record.tid &&
        record.sp - sp <= kMaxNestingBytes) {
      close_unseen(call);
    }
  }
  threads_.erase(thread);
}

void CallPairer::abandon_all() {
  for (auto call = calls_.begin(); call != calls_.end();) {
    call = close_unseen(call);
  }
  threads_.clear();
}

// Ends a call whose exit never came. If its thread has since thrown from below it, that is why.
CallPairer::Calls::iterator CallPairer::close_unseen(Calls::iterator call) {
  const it_header& entry = call->second.back().entry;
  if (const auto thread = threads_.find(entry.tid); thread != threads_.end()) {
    for (const Throw& each : std::views::reverse(thread->second.throws)) {
      if (each.time_ns >= entry.time_ns && entry.sp - each.sp <= kMaxNestingBytes) {
        return close(call, {Ending::Threw, each.time_ns});
      }
    }
  }
  return close(call, {Ending::Abandoned});
}

CallPairer::Calls::iterator CallPairer::close(Calls::iterator call, FrameEnd end) {
  const Record* values = end.values;
  for (const Frame& frame : std::views::reverse(call->second)) {
    end.values = values != nullptr && values->header.site == frame.entry.site ? values : nullptr;
    end.times = end.exit != nullptr ? times_between(frame.entry, frame.clocks, *end.exit) : std::nullopt;
    end.entry = &frame.entry;
    listener_.closed(frame, end);
  }
  open_frames_ -= call->second.size();
  call->second.clear();
  spare_.resize(std::min(spare_.size(), kMaxSpare));
  spare_.push_back(calls_.extract(call++));
  return call;
}

}  // namespace infertrace
