// Gets the agent into each JVM. The talking is done on other threads, because a JVM may take seconds to
// answer, and may meanwhile be held at a library load which only the tracer's main thread can end.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <optional>

#include "capture/jvm/java_rules.h"
#include "model/source.h"

namespace infertrace {

struct ResidentAgent {
  std::string path;  // as the JVM sees it
  std::string version;
};

// Brings a process's probes up to date, and says which agent it has.
using ProbeAgent = std::function<std::optional<ResidentAgent>(pid_t)>;

// The agent's library, beside the program or where it is installed.
Result<std::string> find_java_agent();

class JavaAgents {
 public:
  // `library` is empty unless the user asked for the agent.
  JavaAgents(std::string library, const JavaRules& rules, ProbeAgent probe_agent, EventSink& sink)
      : library_(std::move(library)), rules_(rules), probe_agent_(std::move(probe_agent)), sink_(sink) {}
  JavaAgents(const JavaAgents&) = delete;
  JavaAgents& operator=(const JavaAgents&) = delete;
  ~JavaAgents() { cancelled_ = true; }

  void add(pid_t pid);
  void advance();
  bool busy() const { return !attempts_.empty(); }
  // Reports what was left undone.
  void finish();

 private:
  enum class Step : std::uint8_t { Greet, Load, Enable };
  struct Attempt {
    pid_t pid = 0;
    std::int64_t start_ns = 0;
    Step step = Step::Greet;
    std::optional<ResidentAgent> resident;
    std::future<Result<std::string>> reply;
  };

  // Returns whether another step has begun.
  Result<bool> next_step(Attempt& attempt, const std::string& reply);
  void begin(Attempt& attempt, Step step);
  void warn_of_recompilation(pid_t pid, const std::string& version_reply);
  void report_failure(pid_t pid, const Error& error);

  std::string library_;
  const JavaRules& rules_;
  ProbeAgent probe_agent_;
  EventSink& sink_;
  bool has_seen_jvm_ = false;
  std::atomic<bool> cancelled_ = false;
  std::list<Attempt> attempts_;  // last, so that the threads end first
};

}  // namespace infertrace
