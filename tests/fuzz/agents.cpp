// What the CUPTI agent and the JVM agent send, or a target that poses as one of them.
#include "analysis/analyzer.h"
#include "base/clock.h"
#include "capture/gpu/gpu_spans.h"
#include "capture/jvm/java_spans.h"
#include "recording/frame_decoder.h"
#include "recording/frame_encoder.h"
#include "tests/fuzz/checked_outputs.h"
#include "tests/fuzz/fuzz_targets.h"

namespace infertrace::fuzz {
namespace {

// Above the kernel's limit, so nothing is read from a real process.
constexpr pid_t kNoProcess = 4'500'000;
constexpr std::int64_t kStartNs = kSecond;
// A message can reach back to the boot, which is 100 days before this.
constexpr std::int64_t kJavaStartNs = 8'640'000 * kSecond;
constexpr std::int64_t kStepNs = 10 * kMillisecond;

// The rules 0 to 3. A method of the user's is rule 4.
constexpr std::string_view kJavaRuntime = R"(
name = "java"
java = [
  { method = "A.a", role = "inference" },
  { method = "A.b", role = "engine" },
  { method = "A.c", role = "load" },
  { method = "A.d", role = "inference", entry.handle = "this.handle" },
])";

struct Sender {
  explicit Sender(EventSink& sink)
      : definitions(sink), scope(kNoProcess, definitions, is_stale, costs, sink) {}

  Definitions definitions;
  StalenessCheck is_stale = [](pid_t /*pid*/, Handle /*handle*/) { return false; };
  HitCosts costs;
  ProcessScope scope;
};

// A frame that cannot be read again would take the calls of every other process with it.
class RoundTrip final : public CallSink {
 public:
  void start(const RunInfo& /*run*/) override {}
  void call(const Call& call) override { frame_->add(call); }
  void gpu(const GpuActivity& activity) override { frame_->add(activity); }
  void note(const Note& note) override { frame_->add(note); }
  void checkpoint(const Checkpoint& checkpoint) override {
    const std::string fields = std::exchange(frame_, FrameEncoder())->finish({}, 0, checkpoint);
    Dictionary dictionary;
    check(decode_frame(ProtoWriter().text(schema::Recording::Frames, fields).bytes(), {}, {}, dictionary)
              .has_value(),
          "what is recorded can be read");
  }

 private:
  std::optional<FrameEncoder> frame_{std::in_place};
};

// Runs `send` within a trace. It returns the time at which it is done.
void analyze(std::uint8_t choices, const std::function<std::int64_t(ProcessScope&)>& send) {
  CheckedOutput output(choices);
  RoundTrip round_trip;
  CallSinks sinks;
  sinks.add(output.sink());
  sinks.add(round_trip);
  Analyzer analyzer({.has_enough = [] { return false; }, .on_hint = [](const Hint& /*hint*/) {}, .gpu = true},
                    sinks);
  analyzer.accept(Control{Action::Start, kStartNs});
  Sender sender(analyzer);
  const std::int64_t end_ns = send(sender.scope);
  analyzer.accept(Control{Action::Stop, end_ns});
  output.finish();
}

// Each batch follows its length.
void send_batches(ProcessScope& scope, std::string_view input) {
  const GpuSupport support{.visible_tid = [](it_own_thread /*thread*/) { return std::nullopt; },
                           .give_up_agent = [](pid_t /*pid*/) {}};
  GpuSpans spans(scope, support);
  while (!input.empty()) {
    const std::size_t length = take_value<std::uint16_t>(input);
    spans.handle({{.has_own_ids = length % 2 != 0}, std::string(take_bytes(input, length))});
  }
  spans.finish();
}

class RecordChecks final : public EventSink {
 public:
  void accept(const Event& event) override {
    is_watched_ |= std::holds_alternative<GpuWatch>(event);
    const auto* batch = std::get_if<GpuRecords>(&event);
    if (batch == nullptr) {
      return;
    }
    check(is_watched_, "records follow a watch");
    for (const GpuRecord& record : batch->records) {
      check(record.kind <= GpuKind::Release && record.tid >= 0 && record.device >= 0, "a record is in range");
      check(record.start_ns >= 0 && record.duration_ns >= 0 && record.bytes >= 0, "no figure is negative");
      check((record.name != 0) == (record.kind == GpuKind::Kernel || record.kind == GpuKind::Call),
            "kernels and calls have names");
    }
  }

 private:
  bool is_watched_ = false;
};

}  // namespace

// Without the analysis, whose tables make each run far slower.
void gpu_batches(std::string_view input) {
  RecordChecks checks;
  Sender sender(checks);
  send_batches(sender.scope, input);
}

// The batches come during an inference on thread 1.
void gpu_analysis(std::string_view input) {
  static const Runtime kRuntime{.name = "runtime", .placeholder = "model"};
  analyze(take_value<std::uint8_t>(input), [&](ProcessScope& scope) {
    SpanBegin span =
        scope.new_span(SpanKind::Inference, {.time_ns = kStartNs, .tid = 1}, scope.definitions().name("run"));
    span.model = scope.definitions().new_placeholder(kRuntime);
    scope.sink().accept(span);
    send_batches(scope, input);
    scope.sink().accept(SpanEnd{span.id, kStartNs + kSecond});
    scope.sink().accept(Watermark{kStartNs + (2 * kSecond)});
    return kStartNs + (2 * kSecond);
  });
}

// In each message `text` gives the thread and the length of the text that follows. Times are the kernel's.
void java_messages(std::string_view input) {
  static const Catalog kCatalog = {parse_runtime(kJavaRuntime, "java").value()};
  analyze(take_value<std::uint8_t>(input), [&](ProcessScope& scope) {
    JavaRules rules = make_java_rules(kCatalog, {JavaSpec()});
    JavaSpans spans(scope, rules);
    Record record{.header = {.time_ns = kJavaStartNs}};
    while (!input.empty()) {
      record.values.java = take_value<it_java_message>(input);
      record.header.time_ns += kStepNs;
      record.header.tid = 1 + (record.values.java.text / 256 % 2);
      record.text = take_bytes(input, record.values.java.text % 256);
      spans.handle(record);
    }
    spans.finish();
    return record.header.time_ns;
  });
}

}  // namespace infertrace::fuzz
