#include "symbols/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "symbols/exit_finder.h"
#include "symbols/locator.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxCachedPlans = 8192;
constexpr std::size_t kMaxCustomFunctions = 10000;

struct HelperSymbol {
  std::string_view name;
  Helper helper;
};

constexpr std::array kHelpers = {HelperSymbol{"_Unwind_RaiseException", Helper::Throw},
                                 HelperSymbol{"__cxa_begin_catch", Helper::Catch},
                                 HelperSymbol{"_dl_debug_state", Helper::Loader}};

enum class Needs : std::uint8_t { EntryOnly, Exits };

class FilePlanner {
 public:
  FilePlanner(AddressSpace& space, Binary& binary, PlanOptions options, FilePlan& plan)
      : space_(space), binary_(binary), options_(options), plan_(plan) {}

  void add_runtime(const Runtime& runtime) {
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
    for (const Probe& probe : runtime.probes) {
      const bool is_here =
          probe.libraries.empty() ||
          std::ranges::any_of(probe.libraries, [&](const auto& name) { return libraries.contains(name); });
      if (!is_here || (probe.role == Role::Caller && !options_.stacks)) {
        continue;
      }
      if (probe.role == Role::Inference && std::ranges::count(plan_.runtimes, &runtime) == 0) {
        plan_.runtimes.push_back(&runtime);
      }
      const auto located = locator.locate(probe);
      if (!located) {
        plan_.skipped.push_back({probe.name, located.error().message, probe.optional});
      } else if (const auto added = add_probe(runtime, probe, *located); !added) {
        plan_.skipped.push_back({probe.name, added.error().message, false});
      }
    }
  }

  // Returns whether any symbol matched.
  bool add_spec(const ProbeSpec& spec) {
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

  void add_helpers() {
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

  void add_java() {
    constexpr std::string_view kVersionPrefix = "infertrace_java_version_";
    const ElfFile& elf = binary_.elf();
    plan_.is_jvm = elf.find_symbol("JVM_StartThread") != nullptr;
    const Symbol* marker = elf.find_symbol("infertrace_java_marker");
    const Symbol* semaphore = marker != nullptr ? elf.find_symbol("infertrace_java_semaphore") : nullptr;
    if (semaphore == nullptr) {
      return;
    }
    const auto version = std::ranges::find_if(
        elf.symbols(), [&](const Symbol& each) { return each.name.starts_with(kVersionPrefix); });
    plan_.java_agent_version =
        version != elf.symbols().end() ? version->name.substr(kVersionPrefix.size()) : "";
    if (options_.java && plan_.java_agent_version == JAVA_AGENT_VERSION &&
        add_helper(*marker, Helper::JavaMarker)) {
      plan_.functions[indices_.at(marker->address)].entry.semaphore_offset =
          elf.offset_of(semaphore->address).value_or(0);
    }
  }

 private:
  Result<> add_probe(const Runtime& runtime, const Probe& probe, const Located& located) {
    FunctionPlan* function =
        TRY(add(located.function, probe.role == Role::Release ? Needs::EntryOnly : Needs::Exits));
    if (function->probe != nullptr) {
      return fail("it is the same function as " + function->probe->name);
    }
    function->runtime = &runtime;
    function->probe = &probe;
    function->found_by = located.found_by;
    function->wants_stack |= options_.stacks && (probe.role == Role::Inference || probe.role == Role::Caller);
    return {};
  }

  Result<> add_custom(const Symbol& symbol) {
    if (custom_addresses_.size() > kMaxCustomFunctions) {
      return fail(fmt::format("the glob matches more than {} functions; narrow it", kMaxCustomFunctions));
    }
    const AddressRange range = TRY(binary_.function_of(symbol));
    FunctionPlan* function = TRY(add(range, Needs::Exits));
    function->custom_name = demangle(symbol.name);
    function->wants_stack = options_.stacks;
    return {};
  }

  Result<> add_helper(const Symbol& symbol, Helper helper) {
    constexpr std::uint64_t kStateOffset = 24;  // of r_state in struct r_debug
    const AddressRange range = TRY(binary_.function_of(symbol));
    FunctionPlan* function = TRY(add(range, Needs::EntryOnly));
    function->helper = helper;
    if (const Symbol* state = helper == Helper::Loader ? binary_.elf().find_symbol("_r_debug") : nullptr) {
      function->loader_state = state->address + kStateOffset;
    }
    return {};
  }

  // The pointer is good until the next call.
  Result<FunctionPlan*> add(AddressRange range, Needs needs) {
    const Site entry = TRY(find_entry(binary_, range));
    Exits exits = needs == Needs::Exits ? TRY(find_exits(space_, binary_, range, entry)) : Exits{};
    const auto [index, is_new] = indices_.try_emplace(range.start, plan_.functions.size());
    if (is_new) {
      plan_.functions.emplace_back();
    }
    FunctionPlan& function = plan_.functions[index->second];
    function.start = {binary_.id(), range.start};
    function.entry = entry;
    if (needs == Needs::Exits) {
      function.exits = std::move(exits);
    }
    return &function;
  }

  AddressSpace& space_;
  Binary& binary_;
  PlanOptions options_;
  FilePlan& plan_;
  std::map<std::uint64_t, std::size_t> indices_;
  std::set<std::uint64_t> custom_addresses_;
};

bool fits(const FilePlan& plan, const AddressSpace& space) {
  return std::ranges::all_of(plan.functions, [&](const FunctionPlan& function) {
    return std::ranges::all_of(function.exits.tail_targets,
                               [&](const CodeAddress& target) { return space.find(target.file) != nullptr; });
  });
}

}  // namespace

std::shared_ptr<const FilePlan> Planner::plan(AddressSpace& space, const MappedFile& file) {
  const Key key{file.id, specs_.empty() ? "" : file.path};
  if (const auto known = plans_.find(key); known != plans_.end() && fits(*known->second, space)) {
    return known->second;
  }
  auto plan = std::make_shared<FilePlan>();
  const auto binary = space.binary(file);
  if (!binary) {
    // Not kept: the process may have exited just now, and another may map the same file.
    plan->error = binary.error();
    return plan;
  }
  FilePlanner planner(space, **binary, options_, *plan);
  for (const Runtime& runtime : catalog_) {
    planner.add_runtime(runtime);
  }
  for (const ProbeSpec& spec : specs_) {
    if (spec.matches_file(file)) {
      matched_specs_[spec.text()] |= planner.add_spec(spec);
    }
  }
  planner.add_helpers();
  planner.add_java();
  if (plans_.size() >= kMaxCachedPlans) {
    plans_.clear();
  }
  return plans_[key] = plan;
}

Result<> Planner::check_matched(const ProbeSpec& spec) const {
  if (!has_seen_file(spec)) {
    return fail(fmt::format("--probe '{}' matches nothing, because the target has no file {}", spec.text(),
                            spec.library()),
                "/proc/PID/maps lists the files of a process");
  }
  if (!matched_specs_.at(spec.text())) {
    return fail(fmt::format("--probe '{}' matches no function in {}", spec.text(), spec.library()),
                "`nm -C FILE` and `nm -DC FILE` list a file's symbols");
  }
  return {};
}

}  // namespace infertrace
