#include <fmt/core.h>

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"
#include "cli/raw_options.h"

namespace infertrace {
namespace {

template <typename Enum>
Result<Enum> choose(std::string_view option, const std::string& word,
                    const std::map<std::string, Enum>& choices) {
  if (choices.contains(word)) {
    return choices.at(word);
  }
  std::vector<std::string> names;
  std::ranges::transform(choices, std::back_inserter(names), [](const auto& choice) { return choice.first; });
  return usage_error(fmt::format("{} cannot be '{}'", option, word), "use one of: " + join(names, ", "));
}

std::map<std::string, OutputFormat> formats_of(Verb verb) {
  std::map<std::string, OutputFormat> formats = {{"table", OutputFormat::Table},
                                                 {"json", OutputFormat::Json}};
  if (verb == Verb::Trace || verb == Verb::Top || verb == Verb::Serve || verb == Verb::Summary ||
      verb == Verb::Report) {
    formats.emplace("csv", OutputFormat::Csv);
  }
  if (verb == Verb::Report) {
    formats.insert({{"html", OutputFormat::Html}, {"perfetto", OutputFormat::Perfetto}});
  }
  return formats;
}

Result<std::optional<Moment>> moment_of(std::string_view option, const std::optional<std::string>& text) {
  if (!text) {
    return std::optional<Moment>();
  }
  if (const auto duration_ns = parse_duration(*text)) {
    return std::optional(Moment{*duration_ns, false});
  }
  if (const auto unix_ns = parse_instant(*text)) {
    return std::optional(Moment{*unix_ns, true});
  }
  return usage_error(
      fmt::format("{} cannot be '{}'", option, *text),
      "give a time since the start, such as 90s, or a date and time, such as 2026-03-01T14:05:00Z");
}

Result<> convert_recordings(const RawOptions& raw, Options& options) {
  options.recordings = raw.positionals;
  if (options.verb == Verb::Report ? options.recordings.empty() : options.recordings.size() != 2) {
    return options.verb == Verb::Report
               ? usage_error("no recording was given", "write: infertrace report FILE...")
               : usage_error("diff takes two sides, each a recording or a folder of them",
                             "write: infertrace diff BEFORE AFTER");
  }
  if (!options.command.empty()) {
    return usage_error("a recording is read without a COMMAND",
                       "record one with: infertrace -w FILE -- COMMAND");
  }
  options.from = TRY(moment_of("--from", raw.from));
  options.to = TRY(moment_of("--to", raw.to));
  for (const std::string& alias : raw.aliases) {
    // A name may start with an equals sign.
    const std::size_t sign = alias.find('=', 1);
    if (sign == std::string::npos || sign + 1 == alias.size()) {
      return usage_error(fmt::format("--alias '{}' does not name two models", alias), "write OLD=NEW");
    }
    options.aliases[alias.substr(0, sign)] = alias.substr(sign + 1);
  }
  return {};
}

}  // namespace

Result<std::int64_t> duration_of(std::string_view option, const std::string& text) {
  auto parsed = parse_duration(text);
  if (!parsed) {
    return usage_error(fmt::format("{}: {}", option, parsed.error().message), parsed.error().hint);
  }
  return parsed;
}

Result<std::uint64_t> count_of(std::string_view option, const std::string& text, std::uint64_t smallest) {
  const auto count = parse_integer<std::uint64_t>(text);
  if (!count || *count < smallest) {
    return usage_error(fmt::format("{} cannot be '{}'", option, text),
                       fmt::format("give a whole number from {} up", smallest));
  }
  return *count;
}

Result<> convert_results(const RawOptions& raw, Options& options) {
  options.format = TRY(choose("--format", raw.format.value_or("table"), formats_of(options.verb)));
  if (raw.by) {
    options.by = TRY(choose<GroupBy>("--by", *raw.by,
                                     {{"process", GroupBy::Process},
                                      {"model", GroupBy::Model},
                                      {"container", GroupBy::Container},
                                      {"host", GroupBy::Host}}));
  }
  if (raw.warmup) {
    options.warmup = TRY(count_of("--warmup", *raw.warmup, 0));
  }
  options.events.enabled |= ((raw.sample || raw.min_latency) && options.verb != Verb::Serve) ||
                            options.format == OutputFormat::Perfetto;
  options.events.one_in = TRY(count_of("--sample", raw.sample.value_or("1"), 1));
  options.events.min_latency_ns = TRY(duration_of("--min-latency", raw.min_latency.value_or("0")));
  for (const std::string& rule : raw.rules) {
    options.rules.push_back(
        TRY(Rule::parse(rule, options.verb == Verb::Diff ? RuleScope::Comparison : RuleScope::Summary)));
  }
  const bool is_export = options.format == OutputFormat::Html || options.format == OutputFormat::Perfetto;
  if (is_export && (options.reset || options.by)) {
    return usage_error("--reset and --by are for the table, JSON and CSV",
                       "leave them out, and choose calls with --model, --from and --to");
  }
  if (options.format == OutputFormat::Html && options.events.enabled) {
    return usage_error("an HTML report sums up every call, and lists only the slowest",
                       "leave out --events, --sample and --min-latency");
  }
  return options.verb == Verb::Report || options.verb == Verb::Diff ? convert_recordings(raw, options)
                                                                    : Result<>();
}

}  // namespace infertrace
