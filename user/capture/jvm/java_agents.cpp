#include "capture/jvm/java_agents.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "base/files.h"
#include "capture/jvm/attach_client.h"
#include "capture/jvm/jvm_replies.h"
#include "capture/jvm/target_files.h"

namespace infertrace {
namespace {

constexpr std::int64_t kPatienceNs = 20 * kSecond;
constexpr std::size_t kMaxAgentBytes = 16U << 20;
// From this release on, the JVM is known to keep its compiled code.
constexpr int kFirstGentleJdk = 25;

Result<std::string> load_agent(pid_t pid, const std::string& path, const std::string& options,
                               const KeepWaiting& keep_waiting) {
  std::string reply = TRY(jvm_request(pid, {"load", {path, "true", options}}, keep_waiting));
  TRY(check_agent_loaded(reply));
  return reply;
}

Result<std::string> install(pid_t pid, const std::string& library, const KeepWaiting& keep_waiting) {
  const std::string content = TRY(read_file(library, kMaxAgentBytes));
  const TargetFile copy = TRY(TargetFile::create(pid, ".so", content));
  return load_agent(pid, copy.path(), "init", keep_waiting);
}

// The loader knows a library by the name it was loaded under, also after that file is gone.
Result<std::string> enable(pid_t pid, const std::string& resident, const std::string& rules,
                           const KeepWaiting& keep_waiting) {
  const TargetFile file = TRY(TargetFile::create(pid, ".rules", rules));
  return load_agent(pid, resident, "enable:" + file.path(), keep_waiting);
}

}  // namespace

Result<std::string> find_java_agent() {
  if (auto path = find_own_library("libinfertrace-java.so")) {
    return *path;
  }
  return fail("this build of infertrace has no JVM agent (libinfertrace-java.so), which --java needs",
              "build it with tools/dev build, and keep that file beside the program");
}

void JavaAgents::add(pid_t pid) {
  const bool is_first = !std::exchange(has_seen_jvm_, true);
  if (!library_.empty()) {
    begin(attempts_.emplace_back(pid, monotonic_ns(), Step::Greet, probe_agent_(pid)), Step::Greet);
  } else if (is_first) {
    sink_.accept(
        Hint{fmt::format("process {} is a JVM; --java would add DJL's predictions and the Java side of "
                         "each call, by attaching an agent",
                         pid)});
  }
}

void JavaAgents::begin(Attempt& attempt, Step step) {
  const KeepWaiting keep_waiting = [this, deadline_ns = monotonic_ns() + kPatienceNs, pid = attempt.pid] {
    return !cancelled_ && monotonic_ns() < deadline_ns && live_thread(pid);
  };
  attempt.step = step;
  const auto run = [&](auto function, auto... arguments) {
    attempt.reply = std::async(std::launch::async, function, attempt.pid, arguments..., keep_waiting);
  };
  if (step == Step::Greet) {
    run(jvm_request, AttachRequest{"jcmd", {"VM.version"}});
  } else if (step == Step::Enable) {
    run(enable, attempt.resident->path, format_java_rules(rules_));
  } else if (attempt.resident) {
    run(load_agent, attempt.resident->path, std::string("init"));
  } else {
    run(install, library_);
  }
}

void JavaAgents::advance() {
  attempts_.remove_if([&](Attempt& attempt) {
    if (attempt.reply.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return false;
    }
    const Result<std::string> reply = attempt.reply.get();
    const Result<bool> goes_on = reply ? next_step(attempt, *reply) : fail(reply.error());
    if (!goes_on) {
      report_failure(attempt.pid, live_thread(attempt.pid) ? goes_on.error() : Error{"it has exited"});
    }
    return !goes_on.value_or(false);
  });
}

Result<bool> JavaAgents::next_step(Attempt& attempt, const std::string& reply) {
  if (attempt.step == Step::Enable) {
    sink_.accept(Probing{"Java methods"});
    sink_.accept(Gap{attempt.pid, GapReason::JavaAgent, attempt.start_ns, monotonic_ns()});
    return false;
  }
  attempt.resident = probe_agent_(attempt.pid);
  if (attempt.resident && attempt.resident->version != JAVA_AGENT_VERSION) {
    return fail("it holds the agent of another version of infertrace, which cannot be unloaded",
                "use that version, or restart the JVM");
  }
  if (!attempt.resident && attempt.step == Step::Load) {
    return fail("the agent is not among its libraries", "try again");
  }
  if (!attempt.resident) {
    warn_of_recompilation(attempt.pid, reply);
  }
  begin(attempt, attempt.step == Step::Greet ? Step::Load : Step::Enable);
  return true;
}

void JavaAgents::warn_of_recompilation(pid_t pid, const std::string& version_reply) {
  const int release = jdk_release(version_reply);
  if (release < kFirstGentleJdk) {
    sink_.accept(
        Warning{"jvm_recompiles",
                fmt::format("on JDK {} the first --java can discard all compiled code, so process {} may "
                            "be slower until it has recompiled; to avoid that, start it with -agentpath:{}",
                            release, pid, library_)});
  }
}

void JavaAgents::report_failure(pid_t pid, const Error& error) {
  sink_.accept(Warning{"java_attach_failed",
                       fmt::format("the JVM {} is traced at the native layer only, because {}{}{}", pid,
                                   error.message, error.hint.empty() ? "" : "; ", error.hint)});
}

void JavaAgents::finish() {
  cancelled_ = true;
  for (const Attempt& attempt : attempts_) {
    report_failure(attempt.pid, {"the trace ended before the agent was in place"});
  }
  if (!library_.empty() && !has_seen_jvm_) {
    sink_.accept(
        Warning{"java_attach_failed", "--java did nothing, because no traced process is a HotSpot JVM"});
    return;
  }
  for (const JavaRule& rule : rules_) {
    if (rule.method == nullptr && !rule.matched) {
      sink_.accept(Warning{
          "probe_unmatched",
          fmt::format("--probe '{}' matched no method; give the class that declares it, with its package, "
                      "and no parameters. Native methods and the JDK's core classes cannot be wrapped",
                      rule.spec.text)});
    }
  }
}

}  // namespace infertrace
