#include "symbols/file_planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/signature.h"
#include "bpf/gpu_abi.h"
#include "symbols/cpython.h"
#include "symbols/exit_finder.h"
#include "symbols/own_string.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxCustomFunctions = 10000;

struct HelperSymbol {
  std::string_view name;
  Helper helper;
};

constexpr std::array kHelpers = {HelperSymbol{"_Unwind_RaiseException", Helper::Throw},
                                 HelperSymbol{"__cxa_begin_catch", Helper::Catch},
                                 HelperSymbol{"_dl_debug_state", Helper::Loader}};

}  // namespace

void FilePlanner::add_runtime(const Runtime& runtime) {
  std::set<std::string> libraries;
  for (const auto& [library, symbols] : runtime.libraries) {
    if (std::ranges::any_of(symbols, [&](const auto& name) { return binary_.elf().find_symbol(name); })) {
      libraries.insert(library);
    }
  }
  if (libraries.empty()) {
    return;
  }
  FunctionLocator locator(binary_, runtime);
  bool makes_inferences = runtime.probes.empty();
  for (const Probe& probe : runtime.probes) {
    const bool is_here =
        probe.libraries.empty() ||
        std::ranges::any_of(probe.libraries, [&](const auto& name) { return libraries.contains(name); });
    if (!is_here || !is_wanted(probe)) {
      continue;
    }
    makes_inferences |= probe.role == Role::Inference;
    if (const auto locations = locator.locate(probe)) {
      add_probe(runtime, probe, *locations);
    } else {
      plan_.skipped.push_back({probe.name, locations.error().message, probe.optional});
    }
  }
  if (makes_inferences) {
    plan_.runtimes.push_back(&runtime);
  }
  if (options_.signs) {
    add_signs(runtime);
  }
  note_completions(runtime);
}

void FilePlanner::add_signs(const Runtime& runtime) {
  for (const std::string& name : runtime.python.signs) {
    const Symbol* symbol = binary_.elf().find_symbol(name);
    if (const auto added = symbol != nullptr ? add_helper(*symbol, Helper::Sign) : Result<>(); !added) {
      plan_.skipped.push_back({name, added.error().message, true});
    }
  }
}

bool FilePlanner::is_wanted(const Probe& probe) const {
  if (probe.serves_gpu()) {
    return options_.gpu >= (probe.role == Role::GpuLaunch ? GpuDetail::Launches : GpuDetail::Calls);
  }
  return probe.serves_operators() ? options_.operators : probe.role != Role::Caller || options_.stacks;
}

void FilePlanner::add_probe(const Runtime& runtime, const Probe& probe, const Locations& locations) {
  plan_.skipped.insert(plan_.skipped.end(), locations.skipped.begin(), locations.skipped.end());
  for (const Located& located : locations.functions) {
    if (const auto added = add_located(runtime, probe, located); !added) {
      const std::string name =
          locations.functions.size() > 1 ? bare_name(demangle(located.symbol)) : probe.name;
      plan_.skipped.push_back({name, added.error().message, false});
    }
  }
}

Result<> FilePlanner::add_located(const Runtime& runtime, const Probe& probe, const Located& located) {
  FunctionPlan* function = TRY(add(located.function, probe.reads.any_at_exit() ? Needs::Result
                                                     : probe.needs_exits()     ? Needs::Exits
                                                                               : Needs::EntryOnly));
  if (function->probe != nullptr) {
    return fail("it is the same function as " + function->name);
  }
  function->runtime = &runtime;
  function->probe = &probe;
  function->found_by = located.found_by;
  function->name = probe.role == Role::Operator ? own_name(probe, located) : probe.name;
  if (probe.serves_gpu() && !located.symbol.empty()) {
    function->name = located.symbol;
  }
  function->wants_stack |= options_.stacks && (probe.role == Role::Inference || probe.role == Role::Caller);
  return {};
}

// The operators of one glob are told apart by their own strings, or else by their symbols.
std::string FilePlanner::own_name(const Probe& probe, const Located& located) {
  if (!probe.name_string.empty()) {
    if (auto name = find_own_string(binary_, located.function, probe.name_string)) {
      return std::move(*name);
    }
  }
  if (located.symbol.empty() || (!probe.name_pattern && probe.name_string.empty())) {
    return probe.name;
  }
  const std::string name = bare_name(demangle(located.symbol));
  return probe.name_pattern ? probe.name_pattern->extract(name).value_or(name) : name;
}

void FilePlanner::note_completions(const Runtime& runtime) {
  const bool found = std::ranges::any_of(plan_.functions, [&](const FunctionPlan& each) {
    return each.runtime == &runtime && each.probe->role == Role::Complete;
  });
  for (FunctionPlan& function : plan_.functions) {
    function.completion_seen |= found && function.runtime == &runtime;
  }
}

bool FilePlanner::add_spec(const ProbeSpec& spec) {
  bool matched = false;
  for (const Symbol& symbol : binary_.elf().symbols()) {
    // A cold part has a symbol of its own, but is timed with its function.
    const bool callable =
        symbol.kind != SymbolKind::Object && symbol.name.find(".cold") == std::string_view::npos;
    if (!callable || !spec.matches_symbol(symbol.name)) {
      continue;
    }
    matched = true;
    if (!custom_addresses_.insert(symbol.address).second) {
      continue;
    }
    if (const auto added = add_custom(symbol); !added) {
      plan_.skipped.push_back({demangle(symbol.name), added.error().message, false});
    }
  }
  return matched;
}

void FilePlanner::add_helpers() {
  for (const HelperSymbol& each : kHelpers) {
    const Symbol* symbol = binary_.elf().find_symbol(each.name);
    if (symbol == nullptr) {
      continue;
    }
    if (const auto added = add_helper(*symbol, each.helper); !added) {
      plan_.skipped.push_back({std::string(each.name), added.error().message, false});
    }
  }
}

void FilePlanner::add_java() {
  constexpr std::string_view kVersionPrefix = "infertrace_java_version_";
  const ElfFile& elf = binary_.elf();
  plan_.is_jvm = elf.find_symbol("JVM_StartThread") != nullptr;
  if (elf.find_symbol("infertrace_java_marker") == nullptr) {
    return;
  }
  const auto version = std::ranges::find_if(
      elf.symbols(), [&](const Symbol& each) { return each.name.starts_with(kVersionPrefix); });
  plan_.java_agent_version =
      version != elf.symbols().end() ? version->name.substr(kVersionPrefix.size()) : "";
  if (options_.java && plan_.java_agent_version == JAVA_AGENT_VERSION) {
    add_marker("infertrace_java_marker", Helper::JavaMarker, "infertrace_java_semaphore");
  }
}

void FilePlanner::add_gpu_agent() {
  const ElfFile& elf = binary_.elf();
  if (options_.gpu == GpuDetail::Off || elf.find_symbol("infertrace_cupti_marker") == nullptr) {
    return;
  }
  const bool is_usable =
      elf.find_symbol(fmt::format("infertrace_cupti_version_{}", IT_GPU_VERSION)) != nullptr &&
      add_marker("infertrace_cupti_marker", Helper::GpuMarker, "") &&
      add_marker("infertrace_cupti_switch", Helper::GpuSwitch, "infertrace_cupti_semaphore");
  plan_.gpu_agent = is_usable ? GpuAgentCopy::Usable : GpuAgentCopy::OtherVersion;
}

bool FilePlanner::add_marker(std::string_view name, Helper helper, std::string_view semaphore) {
  const ElfFile& elf = binary_.elf();
  const Symbol* marker = elf.find_symbol(name);
  if (marker == nullptr || !add_helper(*marker, helper)) {
    return false;
  }
  if (const Symbol* counter = semaphore.empty() ? nullptr : elf.find_symbol(semaphore)) {
    plan_.functions[indices_.at(marker->address)].entry.semaphore_offset =
        elf.offset_of(counter->address).value_or(0);
  }
  return true;
}

void FilePlanner::add_python() {
  plan_.is_python = is_cpython(binary_.elf());
  if (!plan_.is_python) {
    return;
  }
  if (const auto added = add_call_slot(); !added) {
    plan_.python_problem = added.error().message;
  }
}

Result<> FilePlanner::add_call_slot() {
  const CallSlot slot = TRY(find_call_slot(binary_));
  const auto add_caller = [&](AddressRange range, Helper helper) -> Result<> {
    FunctionPlan* function = TRY(add(range, Needs::Exits));
    function->helper = helper;
    function->python_minor = slot.minor_version;
    function->wants_stack = options_.stacks;
    function->wants_submodules = options_.operators && helper == Helper::PythonCall;
    return {};
  };
  // Without this one, the calls that need it are reported as missed.
  if (const auto method_call = find_method_call(binary_)) {
    std::ignore = add_caller(*method_call, Helper::PythonMethod);
  }
  return add_caller(slot.function, Helper::PythonCall);
}

Result<> FilePlanner::add_custom(const Symbol& symbol) {
  if (custom_addresses_.size() > kMaxCustomFunctions) {
    return fail(fmt::format("the glob matches more than {} functions; narrow it", kMaxCustomFunctions));
  }
  const AddressRange range = TRY(binary_.function_of(symbol));
  FunctionPlan* function = TRY(add(range, Needs::Result));
  function->custom_name = demangle(symbol.name);
  function->wants_stack = options_.stacks;
  return {};
}

Result<> FilePlanner::add_helper(const Symbol& symbol, Helper helper) {
  constexpr std::uint64_t kStateOffset = 24;  // of r_state in struct r_debug
  const AddressRange range = TRY(binary_.function_of(symbol));
  FunctionPlan* function = TRY(add(range, Needs::EntryOnly));
  function->helper = helper;
  if (const Symbol* state = helper == Helper::Loader ? binary_.elf().find_symbol("_r_debug") : nullptr) {
    function->loader_state = state->address + kStateOffset;
  }
  return {};
}

Result<FunctionPlan*> FilePlanner::add(AddressRange range, Needs needs) {
  const auto known = indices_.find(range.start);
  if (known != indices_.end() && needs != Needs::Result &&
      (needs == Needs::EntryOnly || !plan_.functions[known->second].exits.sites().empty())) {
    return &plan_.functions[known->second];
  }
  const SiteChoice choice{options_.cheap_sites, needs == Needs::Result};
  const Site entry = TRY(find_entry(binary_, range, choice));
  Exits exits = needs != Needs::EntryOnly ? TRY(find_exits(space_, binary_, range, entry, choice)) : Exits{};
  const auto [index, is_new] = indices_.try_emplace(range.start, plan_.functions.size());
  if (is_new) {
    plan_.functions.emplace_back();
  }
  FunctionPlan& function = plan_.functions[index->second];
  function.start = {binary_.id(), range.start};
  function.entry = entry;
  function.exits = std::move(exits);
  return &function;
}

}  // namespace infertrace
