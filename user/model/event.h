// Everything that analysis learns, it learns from these events, so it needs neither root nor a target.
//
// A definition comes before the first event that uses its id. Times are CLOCK_MONOTONIC nanoseconds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/gpu_event.h"
#include "model/ids.h"

namespace infertrace {

using Labels = std::map<std::string, std::string>;

enum class SpanKind : std::uint8_t { Inference, Load, Custom, Operator, Module };
enum class Timing : std::uint8_t { Complete, LowerBound, Submit };
enum class Outcome : std::uint8_t { Ok, Error, Exception, Unknown };
enum class ModelSource : std::uint8_t { Load, Memory, Mapping, CommandLine, Placeholder, Java, Object };
// How an operator relates to an inference: it ran on its thread or on a worker, while several were open, or
// while none was.
enum class Placement : std::uint8_t { Caller, Worker, Unassigned, Outside };
enum class GapReason : std::uint8_t { Fork, NewCode, JavaAgent };
enum class LossCause : std::uint8_t {
  RingFull,
  Unfinished,
  TooManyOpenCalls,
  ProcessEvents,
  SlowOutput,
  Unidentified,
  WindowEnded,
  GpuRingFull,
  GpuDropped,
  GpuUntimed,
  GpuMalformed
};

struct ProcessDefined {
  ProcessId id = 0;
  std::int32_t pid = 0;
  std::string name;
  Labels labels;
  std::string host;  // filled in by analysis
};

struct ProcessEnded {
  ProcessId id = 0;
};

struct ModelDefined {
  ModelId id = 0;
  std::string runtime;
  std::string name;
  std::optional<std::string> path;
  ModelSource source = ModelSource::Placeholder;
};

struct NameDefined {
  NameId id = 0;
  std::string text;
};

struct StackDefined {
  StackId id = 0;
  std::vector<std::string> frames;  // innermost first
  bool complete = false;            // it reaches the start of its thread
};

// A runtime's library, or a function that --probe named, is now probed.
struct Probing {
  std::string what;
};

// Neighbouring tokens of one sequence in a language model's batch.
struct TokenRun {
  std::uint64_t context = 0;  // what tells sequences of one number apart
  std::int32_t sequence = 0;
  std::optional<std::int64_t> position;  // of the first
  std::int64_t tokens = 0;
  std::int64_t outputs = 0;  // those for which a result is wanted
};

// Where a call's time went on the thread that made it. The rest of it, the thread was blocked.
struct ThreadTimes {
  std::int64_t on_cpu_ns = 0;
  std::int64_t run_queue_ns = 0;
  std::int64_t throttled_ns = 0;  // a part of run_queue_ns
  std::int64_t switches = 0;
  std::int64_t major_faults = 0;
  std::int64_t minor_faults = 0;
};

struct SpanBegin {
  SpanId id = 0;
  SpanId parent = 0;
  SpanKind kind = SpanKind::Inference;
  ProcessId process = 0;
  std::int32_t tid = 0;
  std::int64_t time_ns = 0;
  NameId name = 0;
  ModelId model = 0;  // a load may learn it only at its end
  std::optional<std::int64_t> batch;
  std::optional<std::vector<std::int64_t>> input_shape;
  StackId stack = 0;
  bool in_java = false;  // the spans inside it are its engine's part
  NameId node = 0;       // an operator's place in its graph, or a module's in its model
  NameId runtime = 0;    // of an operator, which may have no model
  Placement placement = Placement::Caller;
  // Set for a language model's call, and empty if they could not be read.
  std::shared_ptr<const std::vector<TokenRun>> runs;
};

struct SpanEnd {
  SpanId id = 0;
  std::int64_t time_ns = 0;
  Outcome outcome = Outcome::Ok;
  Timing timing = Timing::Complete;
  ModelId model = 0;
  std::optional<ThreadTimes> times;
  std::int64_t pause_ns = 0;  // for which its JVM was stopped
  // What its probes are estimated to have added to it, and to the span around it.
  std::int64_t probes_inside_ns = 0;
  std::int64_t probes_outside_ns = 0;
};

// The span is over, but when and how it ended is unknown.
struct SpanDropped {
  SpanId id = 0;
};

struct Loss {
  LossCause cause = LossCause::RingFull;
  std::uint64_t count = 0;
};

// A process could run code of interest that was not probed yet.
struct Gap {
  std::int32_t pid = 0;
  GapReason reason = GapReason::NewCode;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

// What the probes are estimated to have cost the targets since the last of these.
struct Overhead {
  std::int64_t hits = 0;
  std::int64_t cost_ns = 0;
  std::int64_t traced_ns = 0;  // the time of the calls that ended meanwhile; filled in by analysis

  void add(const Overhead& other) {
    *this = {hits + other.hits, cost_ns + other.cost_ns, traced_ns + other.traced_ns};
  }
  std::optional<double> fraction() const {
    return traced_ns > 0 && hits > 0
               ? std::optional(static_cast<double>(cost_ns) / static_cast<double>(traced_ns))
               : std::nullopt;
  }
  // A short stretch has the allowance of a whole second of calls.
  bool exceeds(double budget) const {
    constexpr std::int64_t kSecondNs = 1'000'000'000;
    return traced_ns > 0 &&
           static_cast<double>(cost_ns) > budget * static_cast<double>(std::max(traced_ns, kSecondNs));
  }
};

struct Warning {
  std::string code;
  std::string message;

  bool operator==(const Warning&) const = default;
};

// Advice, which says nothing against the figures.
struct Hint {
  std::string message;
};

// The source has sent everything that it had by this time.
struct Watermark {
  std::int64_t time_ns = 0;
};

// Between Pause and Resume no call begins, but those that are open may still end. The next two do the same
// for operators, which go with the inferences that they belong to.
enum class Action : std::uint8_t { Start, Tick, Summarize, Pause, Resume, PauseDetail, ResumeDetail, Stop };

struct Control {
  Action action = Action::Start;
  std::int64_t time_ns = 0;
};

using Event = std::variant<ProcessDefined, ProcessEnded, ModelDefined, NameDefined, StackDefined, Probing,
                           SpanBegin, SpanEnd, SpanDropped, Loss, Gap, Overhead, Warning, Hint, Watermark,
                           Control, GpuWatch, GpuRecords, GpuProgress>;

// The spellings that scripts depend on.
std::string_view name_of(SpanKind kind);
std::string_view name_of(Timing timing);
std::string_view name_of(Outcome outcome);
std::string_view name_of(ModelSource source);
std::string_view name_of(Placement placement);
std::string_view name_of(GapReason reason);
std::string_view name_of(LossCause cause);

}  // namespace infertrace
