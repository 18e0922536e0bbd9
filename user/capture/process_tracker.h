// Keeps every traced process probed as it forks, execs and loads libraries, and reports the time for which
// one was not.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "capture/attacher.h"
#include "capture/record.h"

namespace infertrace {

class ProcessTracker {
 public:
  ProcessTracker(BpfTracer& tracer, Attacher& attacher, EventSink& sink, TracerOptions options)
      : tracer_(tracer),
        attacher_(attacher),
        sink_(sink),
        finds_processes_(options.discovery != IT_GIVEN),
        follow_children_(options.follow_children && !finds_processes_) {}

  // Follows and probes running processes.
  Result<> add_running(const std::vector<pid_t>& pids);
  // Follows a child that has yet to exec.
  void add_unstarted(pid_t pid);

  // Follows a process that was found, or looks at a known one again at the next settle(). It may have run
  // unprobed code since `changed_ns`.
  void add_found(pid_t pid, std::optional<std::int64_t> changed_ns);
  void remove(pid_t pid, std::int64_t time_ns);
  // Null for a process that is not followed.
  Attachment* attachment_of(pid_t pid);
  std::vector<pid_t> pids() const;

  // Takes note of a fork, exec, new library, or the exit of a thread or process. The slow part waits for
  // settle().
  void handle(const it_header& record);
  // Probes what changed, and lets held processes go on.
  void settle();
  void refresh_all();
  // Catches up from /proc after records were lost. Returns the processes that turned out to have ended.
  std::vector<pid_t> resynchronize();
  // Removes every probe, and lets held processes go on without any.
  void release_all();
  // Between these, processes are still followed, but have no probes.
  void pause();
  void resume();

  // The processes that have turned out to be JVMs since the last call.
  std::vector<pid_t> take_new_jvms() { return std::exchange(new_jvms_, {}); }
  std::optional<ResidentAgent> probe_java_agent(pid_t pid);
  // Takes effect at the next settle().
  void probe_python_methods(pid_t pid);

  void give_up_gpu_agent(pid_t pid);
  // The processes whose CUPTI agent has a thread to answer with, which a forked child's has not.
  std::vector<pid_t> gpu_agents() const;
  // Returns once the agents have been told to stop.
  void lower_semaphores();

  // False for a process that opted out, or that merely shares a traced one's memory.
  bool observes(pid_t pid) const;
  std::size_t size() const { return processes_.size(); }
  // Those that ended while they were being probed.
  std::uint64_t vanished() const { return vanished_; }

 private:
  struct Process {
    Attachment attachment;
    bool opted_out = false;
    bool environment_checked = false;
    bool held_at_exec = false;
    bool lost_thread = false;  // the one that its links depend on
    std::vector<it_hold> holds;
    std::optional<std::int64_t> changed_ns;        // it has run unprobed code since then
    std::optional<std::int64_t> forked_probed_ns;  // it has run unprobed since a probed parent forked it
  };

  void forked(const it_header& record);
  void changed(const it_header& record, Process& process);
  void thread_ended(const it_header& record);
  void start_afresh(Process& process);
  void release(Process& process);
  Result<> refresh(pid_t pid, Process& process);
  bool check_opt_out(LinkTarget target, Process& process);
  void close_gaps(pid_t pid, Process& process, std::int64_t time_ns);
  std::vector<pid_t> adopt(const std::vector<pid_t>& roots);

  BpfTracer& tracer_;
  Attacher& attacher_;
  EventSink& sink_;
  bool finds_processes_;
  bool follow_children_;
  std::uint64_t vanished_ = 0;
  bool paused_ = false;
  std::map<pid_t, Process> processes_;
  std::set<pid_t> stale_;
  std::vector<pid_t> new_jvms_;
};

}  // namespace infertrace
