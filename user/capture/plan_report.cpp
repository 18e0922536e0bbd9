#include "capture/plan_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace infertrace {

Warning python_warning(const std::string& problem) {
  return {"python_unsupported",
          "models that are called from Python in eager mode are not seen, because the "
          "interpreter cannot be read: " +
              problem};
}

void report_plan(const MappedFile& file, const FilePlan& plan, EventSink& sink) {
  const std::string_view name = base_name(file.path);
  for (const Runtime* runtime : plan.runtimes) {
    sink.accept(Probing{runtime->name});
  }
  const auto custom = std::ranges::count_if(
      plan.functions, [](const FunctionPlan& each) { return !each.custom_name.empty(); });
  if (custom > 0) {
    sink.accept(Probing{fmt::format("{} of {}", counted(custom, "function"), name)});
  }
  for (const FunctionPlan& function : plan.functions) {
    if (function.probe != nullptr && function.probe->reads.any_at_exit() &&
        !function.exits.departures.empty()) {
      sink.accept(
          Warning{"exit_unreadable", fmt::format("{} in {} can end by jumping to code that is not probed; "
                                                 "its result and the handle it returns are then unknown",
                                                 function.name, name)});
    }
  }
  const auto unexpected = [](const SkippedFunction& each) { return !each.expected; };
  const auto first = std::ranges::find_if(plan.skipped, unexpected);
  if (first != plan.skipped.end()) {
    const auto others = std::ranges::count_if(plan.skipped, unexpected) - 1;
    sink.accept(Warning{
        "function_skipped",
        fmt::format("calls to {} in {} are not seen: {}{}", first->name, name, first->reason,
                    others > 0 ? fmt::format(". `infertrace list` shows {} more like it", others) : "")});
  }
  if (plan.error) {
    sink.accept(Warning{"file_unreadable", plan.error->message + "; nothing in it is probed"});
  }
}

}  // namespace infertrace
