// The formats that are text.
#include "base/text.h"
#include "capture/jvm/java_rules.h"
#include "capture/jvm/jvm_replies.h"
#include "cli/raw_options.h"
#include "symbols/perf_map.h"
#include "symbols/process_maps.h"
#include "tests/fuzz/fuzz_targets.h"
#include "tests/unit/support/memory_file.h"

namespace infertrace::fuzz {
namespace {

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

void maps(std::string_view input) {
  for (const Mapping& mapping : parse_maps(input)) {
    check(mapping.range.start < mapping.range.end, "a mapping ends after it starts");
    check(mapping.path.empty() ? mapping.executable : mapping.path.starts_with('/'),
          "a mapping has a path or holds code");
    check(holds(input, mapping.path) && !holds(mapping.path, "\n"), "a path is a part of one line");
  }
}

void perf_map(std::string_view input) {
  const PerfMap map = PerfMap::parse(input).value();
  for (const std::string_view line : split(input, '\n')) {
    const auto address = parse_integer<std::uint64_t>(line.substr(0, line.find(' ')), 16);
    if (const std::string* name = map.name_at(address.value_or(0))) {
      check(!name->empty() && holds(input, *name) && !holds(*name, "\n"), "a name is a part of one line");
    }
  }
}

void symbol_name(std::string_view input) {
  constexpr std::size_t kWidth = 20;
  const std::string name = demangle(input);
  check(name == input || input.starts_with("_Z"), "only a mangled name is changed");
  ProbeSpec::parse("lib:a::*").value().matches_symbol(input);
  const std::string shown = shorten(printable(name), kWidth);
  check(display_width(shown) <= kWidth, "a shortened name fits");
  check(std::ranges::none_of(shown, [](unsigned char byte) { return byte < ' '; }),
        "no control character is shown");
}

void jvm_reply(std::string_view input) {
  first_letter_of_counter(input, "sun.rt.jvmCapabilities");
  const auto text = attach_reply_text("load", input);
  if (!text) {
    check(!holds(text.error().message, "\n") && !text.error().hint.empty(), "an error is a line and a fix");
    return;
  }
  check("0\n" + *text == input, "only a success is taken for one");
  check(!check_agent_loaded(*text) || text->starts_with("return code: 0"), "only a load is taken for one");
  check(jdk_release(*text) == 0 || holds(*text, "\nJDK "), "a release is one that the JVM has named");
}

void catalog(std::string_view input) {
  const auto runtime = parse_runtime(input, "x.toml");
  if (!runtime) {
    check(runtime.error().message.starts_with("x.toml:"), "an error names the file");
    return;
  }
  for (const Probe& probe : runtime->probes) {
    const std::string name = "torch.nn.Linear.forward";
    check(!probe.name_pattern || holds(name, probe.name_pattern->extract(name).value_or("")),
          "a pattern picks a part of a name");
  }
  const Catalog only = {*runtime};
  check(split(format_java_rules(make_java_rules(only, {})), '\n').size() == runtime->java_methods.size(),
        "the agent gets one line for each method");
}

void config(std::string_view input) {
  const MemoryFile file(input);
  // Setting up the options takes a hundred times as long.
  if (const auto settings = read_config(file.path()); !settings) {
    check(settings.error().message.starts_with(file.path()), "an error names the file");
    return;
  }
  const auto options = parse_options({"serve", "--config", file.path()});
  check(options ? options->verb == Verb::Serve : !options.error().hint.empty(),
        "a file sets options, or the error says what to do");
}

}  // namespace infertrace::fuzz
