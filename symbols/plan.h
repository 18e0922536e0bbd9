// What to probe in a file, and what cannot be probed. A plan needs neither root nor BPF.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "symbols/catalog.h"
#include "symbols/isa.h"
#include "symbols/mapped_file.h"

namespace infertrace {

struct CodeAddress {
  FileId file;
  std::uint64_t address = 0;

  auto operator<=>(const CodeAddress&) const = default;
};

// The start of an instruction that is safe to probe.
struct Site {
  FileId file;
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t semaphore_offset = 0;  // of a counter in the file that the kernel raises while this is probed
  bool emulated = false;
  std::int32_t stack_correction =
      0;  // for an entry: what leads back to the stack pointer at the function's start
};

// A jump to code whose returns are unknown. A call that takes it has only a lower bound for its time.
struct Departure {
  Site site;
  JumpOperand jump;
  AddressRange inside;  // an indirect jump that lands here is a switch, and the call goes on
};

// A jump after which a return follows at once, and which is probed in its place.
struct EarlyExit {
  Site site;
  std::optional<std::uint8_t> condition;
  bool when_taken = true;
  Derived stack_pointer;  // at that return, like `result`
  Derived result;         // unknown also if memory is written before it
};

struct Exits {
  std::vector<Site> returns;
  std::vector<EarlyExit> early;
  std::size_t early_returns = 0;  // how many returns those stand for
  std::vector<Departure> departures;
  std::set<CodeAddress> tail_targets;  // code that continues the call with the same stack pointer
  bool loops_to_entry = false;         // the entry probe can fire again within one call

  std::vector<Site> sites() const {
    std::vector<Site> all = returns;
    std::ranges::transform(early, std::back_inserter(all), &EarlyExit::site);
    std::ranges::transform(departures, std::back_inserter(all), &Departure::site);
    return all;
  }
};

// Functions that are probed for the tracer's own sake.
enum class Helper : std::uint8_t {
  None,
  Throw,
  Catch,
  Loader,
  JavaMarker,
  PythonCall,
  PythonMethod,
  GpuMarker,
  GpuSwitch,
  Sign
};

// One function, however many names and uses it has.
struct FunctionPlan {
  CodeAddress start;
  Site entry;
  Exits exits;

  const Runtime* runtime = nullptr;
  const Probe* probe = nullptr;  // set with `runtime`
  std::string found_by;
  std::string name;              // the probe's, unless this function has one of its own
  bool completion_seen = false;  // for an asynchronous inference: its end is probed too
  std::string custom_name;       // set if --probe asked for it
  Helper helper = Helper::None;
  std::optional<std::uint64_t> loader_state;  // the address of r_debug.r_state
  unsigned python_minor = 0;
  bool wants_stack = false;
  bool wants_submodules = false;

  bool serves_gpu() const { return probe != nullptr && probe->serves_gpu(); }
  bool calls_python() const { return helper == Helper::PythonCall || helper == Helper::PythonMethod; }

  // A function that only adds to another's record is not worth a gap, or probes on the unwinder.
  bool serves_user() const {
    return (probe != nullptr && probe->role != Role::Caller) || !custom_name.empty();
  }
};

struct SkippedFunction {
  std::string name;
  std::string reason;
  bool expected = false;  // the catalog says that some versions lack it
};

enum class GpuAgentCopy : std::uint8_t { None, Usable, OtherVersion };

struct FilePlan {
  std::optional<Error> error;  // why the file could not be read
  bool is_jvm = false;
  bool is_python = false;
  GpuAgentCopy gpu_agent = GpuAgentCopy::None;
  std::optional<std::string> java_agent_version;  // set if the file is infertrace's JVM agent
  std::optional<std::string> python_problem;      // set if it is a CPython whose calls cannot be seen
  std::vector<const Runtime*> runtimes;
  std::vector<FunctionPlan> functions;
  std::vector<SkippedFunction> skipped;

  bool is_gpu_driver() const { return std::ranges::any_of(functions, &FunctionPlan::serves_gpu); }
  bool has_sign() const { return std::ranges::count(functions, Helper::Sign, &FunctionPlan::helper) > 0; }
  bool needs_python() const {
    return std::ranges::any_of(runtimes, [](const Runtime* each) { return !each->python.classes.empty(); });
  }
  bool serves_user() const {
    return needs_python() || std::ranges::any_of(functions, &FunctionPlan::serves_user);
  }
};

}  // namespace infertrace
