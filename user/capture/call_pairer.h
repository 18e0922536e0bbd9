// Pairs entries with exits in one process.
//
// A call is known by the stack pointer at its entry, which an exit instruction sees again on whichever
// thread or fiber it runs. Functions that tail-call each other share one stack pointer and end together.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "capture/record.h"
#include "model/event.h"
#include "symbols/plan.h"

namespace infertrace {

// The innermost call of each kind that a frame is inside of.
struct Surroundings {
  SpanId load = 0;
  const Runtime* inference = nullptr;
  const Runtime* operation = nullptr;
  NameId module_path = 0;
};

struct Frame {
  const FunctionPlan* function = nullptr;
  it_header entry{};
  it_clocks clocks{};
  std::int64_t latest_entry_ns = 0;  // later than the entry's if the function loops back to it

  // The listener's own notes.
  SpanId enclosing_span = 0;
  SpanId custom_span = 0;
  SpanId span = 0;
  ModelId model = 0;
  StackId stack = 0;
  std::uint64_t handle = 0;
  std::uint64_t owner = 0;
  std::uint64_t token = 0;
  NameId node = 0;
  bool lends_stack = false;   // the calls inside it have the same callers, as far as the user cares
  bool missed_start = false;  // the last stage of a load whose first was not seen
  Surroundings within;        // this frame included

  SpanId innermost_span() const {
    if (span != 0) {
      return span;
    }
    return custom_span != 0 ? custom_span : enclosing_span;
  }
};

enum class Ending : std::uint8_t { Returned, Departed, Threw, Abandoned };

struct FrameEnd {
  Ending how = Ending::Returned;
  std::int64_t time_ns = 0;
  const Record* values = nullptr;  // set if the exit's reads were made for this frame
  const Record* exit = nullptr;
  const it_header* entry = nullptr;
  std::optional<ThreadTimes> times;
};

class FrameListener {
 public:
  virtual ~FrameListener() = default;
  virtual void opened(Frame& frame, const Frame* parent, const Record& entry) = 0;
  virtual void closed(const Frame& frame, const FrameEnd& end) = 0;
};

class CallPairer {
 public:
  explicit CallPairer(FrameListener& listener) : listener_(listener) {}

  // Returns false, and ignores the call, if too many are open.
  bool enter(const Record& record, const FunctionPlan& function);
  void leave(const Record& record);
  void thrown(const it_header& record);
  void caught(const it_header& record);
  void thread_ended(const it_header& record);
  void abandon_all();

 private:
  struct Throw {
    std::uint64_t exception = 0;
    std::uint64_t sp = 0;
    std::int64_t time_ns = 0;
  };
  struct Thread {
    std::vector<std::uint64_t> stack;  // stack pointers of its open calls, outermost first
    std::vector<Throw> throws;         // not caught yet
  };
  using Calls = std::map<std::uint64_t, std::vector<Frame>>;

  const Frame* find_parent(Thread& thread, const it_header& entry) const;
  std::vector<Frame>& frames_at(std::uint64_t sp);
  Calls::iterator close(Calls::iterator call, FrameEnd end);
  Calls::iterator close_unseen(Calls::iterator call);

  FrameListener& listener_;
  Calls calls_;
  std::vector<Calls::node_type> spare_;  // so that a call needs no allocation
  std::size_t open_frames_ = 0;
  std::unordered_map<std::uint32_t, Thread> threads_;
};

}  // namespace infertrace
