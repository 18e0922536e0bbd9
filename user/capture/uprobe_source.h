// The source of events from uprobes: wires the ring to the process tracker, the call router and the JVMs'
// agents.
#pragma once

#include <memory>
#include <vector>

#include "capture/fleet/fleet.h"
#include "capture/fleet/urgency.h"

namespace infertrace {

struct SourceOptions {
  std::vector<pid_t> pids;  // none if processes are to be found, or for follow_command()
  std::optional<Cgroup> cgroup;
  TracerOptions tracer;
  std::string java_agent;  // the library to attach to JVMs, if any
  JavaRules java_rules;
};

class UprobeSource final : public Source {
 public:
  static Result<std::unique_ptr<UprobeSource>> create(SourceOptions options, Planner& planner,
                                                      EventSink& sink);
  UprobeSource(std::unique_ptr<BpfTracer> tracer, SourceOptions options, Planner& planner, EventSink& sink);
  UprobeSource(const UprobeSource&) = delete;
  UprobeSource& operator=(const UprobeSource&) = delete;
  // Returns once every probe is gone and nothing is held.
  ~UprobeSource() override;

  // `pid` must not have called exec yet.
  void follow_command(pid_t pid) { tracker_.add_unstarted(pid); }

  Result<std::int64_t> start(const std::function<bool()>& interrupted) override;
  bool collect() override;
  void pause() override;
  std::int64_t resume() override;
  void pause_detail() override;
  std::int64_t resume_detail() override;
  std::int64_t stop() override;
  int wake_fd() const override { return fleet_ ? fleet_->wake_fd() : tracer_->wake_fd(); }
  bool is_quiet() const override;
  SourceHealth health() const override;
  bool finished() const override { return !fleet_ && tracker_.size() == 0; }

 private:
  bool process_batch();
  void process(const Record& record);
  bool process_gpu_batches(std::int64_t until_ns, std::size_t limit);
  void stop_gpu_agents();
  void await_gpu_agents(AgentPhase phase, const std::function<bool()>& interrupted);
  void resynchronize();
  void report_losses();
  bool is_stale(pid_t pid, Handle handle);

  Fd guardian_;  // first, so that it closes last
  std::unique_ptr<BpfTracer> tracer_;
  SourceOptions options_;
  EventSink& sink_;
  SiteTable sites_;
  Linker linker_;
  OverheadMeter meter_{*tracer_};
  Attacher attacher_;
  ProcessTracker tracker_;
  CallRouter router_;
  JavaAgents java_;
  std::unique_ptr<Fleet> fleet_;  // null if the processes are given
  Urgency urgency_;
  RecordQueue queue_;
  std::optional<GpuBatch> gpu_batch_;  // taken from its ring ahead of its time
  std::int64_t start_ns_ = 0;
  std::int64_t latest_record_ns_ = 0;
  it_state reported_{};
  bool needs_resynchronizing_ = false;
};

}  // namespace infertrace
