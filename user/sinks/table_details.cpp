#include "sinks/table_details.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"

namespace infertrace {
namespace {

constexpr std::size_t kCallersShown = 3;
constexpr std::size_t kFramesShown = 6;
constexpr std::size_t kFrameWidth = 70;

}  // namespace

std::string stack_text(const StackDefined& stack) {
  std::vector<std::string> shown;
  auto frame = stack.frames.begin();
  while (frame != stack.frames.end() && shown.size() < kFramesShown) {
    const auto next =
        std::find_if(frame, stack.frames.end(), [&](const auto& other) { return other != *frame; });
    shown.push_back(shorten(printable(*frame), kFrameWidth) +
                    (next - frame > 1 ? fmt::format(" x{}", next - frame) : ""));
    frame = next;
  }
  if (frame != stack.frames.end() || !stack.complete) {
    shown.emplace_back(frame != stack.frames.end() ? "..." : "(cut short)");
  }
  return join(shown, " < ");
}

std::string row_details(const std::string& title, const Stats& stats, Canvas canvas) {
  std::string text;
  if (const auto calls = static_cast<std::int64_t>(stats.split_calls); calls > 0) {
    text +=
        wrap({fmt::format("a mean call spends {} in the engine and {} in Java around it",
                          format_duration(stats.engine_ns / calls), format_duration(stats.java_ns / calls))},
             canvas);
  }
  for (const Caller& caller : stats.top_callers(kCallersShown)) {
    text +=
        wrap({fmt::format("{} from {}", counted(caller.calls, "call"), stack_text(*caller.stack))}, canvas);
  }
  return text.empty() ? "" : '\n' + wrap({title, Emphasis::Heading}, canvas) + text;
}

}  // namespace infertrace
