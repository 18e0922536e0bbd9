#include <fmt/core.h>

#include "base/text.h"
#include "capture/proc.h"
#include "cli/console.h"
#include "cli/survey.h"
#include "cli/verbs.h"
#include "sinks/json_line.h"

namespace infertrace {
namespace {

constexpr std::size_t kOperatorsListed = 3;

// A function with two uses gives two of these.
struct Listed {
  std::string role;
  std::string name;
  std::string found_by;
  const FunctionPlan* function = nullptr;
};

std::vector<Listed> listed_functions(const FilePlan& plan) {
  std::vector<Listed> listed;
  for (const FunctionPlan& function : plan.functions) {
    if (const Probe* probe = function.probe) {
      listed.push_back({std::string(role_name(probe->role)), function.name, function.found_by, &function});
    }
    if (function.helper == Helper::PythonCall) {
      listed.push_back({"python", "slot_tp_call", "CPython's table of slots", &function});
    }
    if (!function.custom_name.empty()) {
      listed.push_back({"custom", function.custom_name, "symbol", &function});
    }
  }
  return listed;
}

std::vector<SkippedFunction> skipped_functions(const FilePlan& plan) {
  std::vector<SkippedFunction> skipped = plan.skipped;
  if (plan.python_problem) {
    skipped.push_back({"calls of models in Python", *plan.python_problem});
  }
  return skipped;
}

std::vector<std::string> runtime_names(const FilePlan& plan) {
  std::vector<std::string> names;
  names.reserve(plan.runtimes.size());
  for (const Runtime* runtime : plan.runtimes) {
    names.push_back(runtime->name);
  }
  return names;
}

std::size_t emulated_returns(const Exits& exits) {
  return exits.early_returns + std::ranges::count_if(exits.returns, &Site::emulated);
}

std::vector<std::uint64_t> site_offsets(const FunctionPlan& function) {
  std::vector<std::uint64_t> offsets = {function.entry.offset};
  for (const Site& site : function.exits.sites()) {
    if (site.file == function.entry.file && std::ranges::count(offsets, site.offset) == 0) {
      offsets.push_back(site.offset);
    }
  }
  return offsets;
}

std::string describe_exits(const Listed& each) {
  const Exits& exits = each.function->exits;
  const std::string entry = each.function->entry.emulated ? "emulated entry" : "stepped entry";
  if (each.role != "custom" && each.function->probe != nullptr && !each.function->probe->needs_exits()) {
    return entry + " only";
  }
  const std::size_t returns = exits.returns.size() + exits.early_returns;
  const std::string text =
      fmt::format("{}, {} ({} emulated)", entry, counted(returns, "return"), emulated_returns(exits));
  if (exits.departures.empty()) {
    return returns == 0 ? entry + ", never returns" : text;
  }
  return fmt::format("{} and {} to unknown code (lower bound)", text,
                     counted(exits.departures.size(), "jump"));
}

std::string as_text(const SurveyedFile& surveyed) {
  const FilePlan& plan = *surveyed.plan;
  std::vector<std::string> notes = runtime_names(plan);
  if (!surveyed.pids.empty()) {
    const std::size_t others = surveyed.pids.size() - 1;
    notes.push_back(fmt::format("pid {}{}", surveyed.pids.front(),
                                others > 0 ? fmt::format(" and {} more", others) : ""));
  }
  std::string text =
      printable(surveyed.file.path + (notes.empty() ? "" : " (" + join(notes, ", ") + ")")) + '\n';
  const auto add_line = [&](std::string_view status, const std::string& detail) {
    text += fmt::format("  {:<10} {}\n", status, printable(detail));
  };
  std::map<const Probe*, std::size_t> operators;
  for (const Listed& each : listed_functions(plan)) {
    if (each.role != role_name(Role::Operator) || ++operators[each.function->probe] <= kOperatorsListed) {
      add_line(each.role, fmt::format("{}: at {:#x}, {}; found by {}", each.name,
                                      each.function->start.address, describe_exits(each), each.found_by));
    }
  }
  for (const auto& [probe, count] : operators) {
    if (count > kOperatorsListed) {
      add_line("operator",
               fmt::format("and {} more of {}, which -f json lists", count - kOperatorsListed, probe->name));
    }
  }
  for (const SkippedFunction& each : skipped_functions(plan)) {
    add_line(each.expected ? "absent" : "skipped", fmt::format("{}: {}", each.name, each.reason));
  }
  if (plan.error) {
    add_line("skipped", plan.error->message);
  }
  return text;
}

std::string as_json(const SurveyedFile& surveyed) {
  const FilePlan& plan = *surveyed.plan;
  Json functions = Json::array();
  for (const Listed& each : listed_functions(plan)) {
    functions.push_back(
        {{"name", each.name},
         {"role", each.role},
         {"found_by", each.found_by},
         {"address", each.function->start.address},
         {"offsets", site_offsets(*each.function)},
         {"emulated_entry", each.function->entry.emulated},
         {"returns", each.function->exits.returns.size() + each.function->exits.early_returns},
         {"emulated_returns", emulated_returns(each.function->exits)},
         {"unknown_jumps", each.function->exits.departures.size()}});
  }
  Json skipped = Json::array();
  for (const SkippedFunction& each : skipped_functions(plan)) {
    skipped.push_back({{"name", each.name}, {"reason", each.reason}, {"optional", each.expected}});
  }
  return json_line("file", {{"path", surveyed.file.path},
                            {"pids", surveyed.pids},
                            {"runtimes", runtime_names(plan)},
                            {"functions", functions},
                            {"skipped", skipped},
                            {"error", plan.error ? Json(plan.error->message) : Json()}});
}

}  // namespace

Result<int> run_list(const Options& options) {
  const Catalog catalog = TRY(load_catalog(options.catalogs));
  Planner planner(catalog, options.probes, options.plan);
  const Survey survey = TRY(survey_target(options, planner));
  for (const SurveyedFile& each : survey.files) {
    if (!listed_functions(*each.plan).empty() || !skipped_functions(*each.plan).empty() || each.plan->error) {
      TRY(print_result(options.format == OutputFormat::Json ? as_json(each) : as_text(each)));
    }
  }
  TRY(survey.check_useful(options));
  for (const ProbeSpec& spec : planner.specs()) {
    if (const auto matched = planner.check_matched(spec); !matched) {
      print_error(matched.error());
    }
  }
  for (const pid_t pid : survey.jvms) {
    print_note(
        fmt::format("process {} is a JVM; which Java methods --java wraps is known only in a trace", pid));
  }
  for (const pid_t pid : survey.opted_out) {
    print_note(opted_out_error(pid).message);
  }
  return 0;
}

}  // namespace infertrace
