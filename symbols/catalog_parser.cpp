#include "symbols/catalog_java.h"

namespace infertrace {
namespace {

constexpr std::uint32_t kMaxSlots = 4096;

const Choices<Role> kRoles = {{"inference", Role::Inference}, {"load", Role::Load}, {"link", Role::Link},
                              {"release", Role::Release},     {"path", Role::Path}, {"caller", Role::Caller}};
const Choices<Stage> kStages = {{"first", Stage::First}, {"last", Stage::Last}};
const Choices<Success> kSuccesses = {
    {"zero", Success::Zero}, {"nonzero", Success::Nonzero}, {"zero_or_one", Success::ZeroOrOne}};
const Choices<bool> kShapes = {{"array", false}, {"tensor_shape", true}};
const Choices<TableStep> kSteps = {{"reference", TableStep::Reference}, {"pointer", TableStep::Pointer}};
const Choices<Arch> kArchs = {{"x86_64", Arch::X8664}, {"arm64", Arch::Arm64}};
const Choices<Field> kFields = {
    {"handle", Field::Handle}, {"owner", Field::Owner}, {"items", Field::Items},
    {"rank", Field::Rank},     {"dims", Field::Dims},   {"path", Field::Path},
    {"inputs", Field::Inputs}, {"keep", Field::Keep},   {"result", Field::Result}};
const Choices<NameReader> kReaders = {{"first_string", NameReader::FirstString},
                                      {"ggml_mapping", NameReader::GgmlMapping},
                                      {"gguf_argument", NameReader::GgufArgument}};

Result<Locator> parse_locator(const toml::node& node, const Runtime& runtime) {
  const auto reader = TRY(TomlReader::open(node, {"symbol", "strings", "table", "slot"}));
  if (reader.table().size() == 1 && reader.has("symbol")) {
    return Locator(SymbolLocator{TRY(reader.text("symbol"))});
  }
  if (reader.table().size() == 1 && reader.has("strings")) {
    return Locator(StringLocator{TRY(reader.texts("strings"))});
  }
  if (reader.table().size() != 2 || !reader.has("table")) {
    return catalog_error(node.source(), "a locator has 'symbol', or 'strings', or 'table' with 'slot'");
  }
  SlotLocator locator;
  locator.table = TRY(reader.text("table"));
  locator.slot = TRY(reader.number("slot", kMaxSlots));
  if (!runtime.tables.contains(locator.table)) {
    return reader.error("table", "must name an entry of [tables]");
  }
  return Locator(locator);
}

// One expression for both architectures, or a table with one for each.
Result<Capture> parse_capture(const toml::node& node, bool at_exit) {
  if (!node.is_string()) {
    TRY(TomlReader::open(node, {"x86_64", "arm64"}));
  }
  Capture capture{.at_exit = at_exit, .by_arch = {}};
  for (const auto& [name, arch] : kArchs) {
    const toml::node* chosen = node.is_string() ? &node : node.as_table()->get(name);
    if (chosen == nullptr) {
      continue;
    }
    const std::string text = chosen->value_exact<std::string>().value_or("");
    auto expression = parse_expression(text, arch);
    if (!expression) {
      return catalog_error(node.source(),
                           fmt::format("cannot read '{}': {}", text, expression.error().message));
    }
    if (expression->origin == Origin::ReturnValue && !at_exit) {
      return catalog_error(node.source(), "'ret' exists only under 'exit'");
    }
    capture.by_arch.emplace(arch, std::move(*expression));
  }
  return capture;
}

Result<> parse_captures(const TomlReader& probe_reader, std::string_view moment, Probe& probe) {
  if (!probe_reader.has(moment)) {
    return {};
  }
  const auto reader = TRY(TomlReader::open(*probe_reader.table().get(moment)));
  const bool at_exit = moment == "exit";
  for (const auto& [key, value] : reader.table()) {
    const Field field = TRY(choose(kFields, key.str(), key.source()));
    const bool made_by_call = probe.role != Role::Inference && probe.stage == Stage::Whole;
    const bool may_exit =
        probe.role != Role::Release && (field == Field::Result || (field == Field::Handle && made_by_call));
    if (at_exit ? !may_exit : field == Field::Result) {
      return reader.error(key.str(), fmt::format("cannot be read under '{}' in this probe", moment));
    }
    if (!probe.captures.emplace(field, TRY(parse_capture(value, at_exit))).second) {
      return reader.error(key.str(), "is read under both 'entry' and 'exit'");
    }
  }
  return {};
}

Result<> check_probe(const TomlReader& reader, const Probe& probe, const Runtime& runtime) {
  const auto reads = [&](Field field) { return probe.captures.contains(field); };
  if (!std::ranges::all_of(probe.libraries,
                           [&](const auto& name) { return runtime.libraries.contains(name); })) {
    return reader.error("library", "must name an entry of [libraries]");
  }
  if (probe.stage != Stage::Whole && probe.role != Role::Load) {
    return reader.error("stage", "is only for a load");
  }
  if (reads(Field::Result) != reader.has("success")) {
    return reader.error("success", "and 'exit.result' go together");
  }
  if (!probe.packed_shape && reads(Field::Rank) != reads(Field::Dims)) {
    return reader.error("entry", "needs both 'rank' and 'dims', or neither");
  }
  if (probe.role == Role::Path && !reads(Field::Path)) {
    return reader.error("role", "needs 'entry.path'");
  }
  const bool acts_on_handle =
      probe.role == Role::Load || probe.role == Role::Link || probe.role == Role::Release;
  if (acts_on_handle && !reads(Field::Handle)) {
    return reader.error("role", "needs a 'handle' under 'entry' or 'exit'");
  }
  if (probe.role == Role::Link && !reads(Field::Owner)) {
    return reader.error("role", "needs 'entry.owner'");
  }
  return {};
}

Result<Probe> parse_probe(const toml::node& node, const Runtime& runtime) {
  const auto reader = TRY(TomlReader::open(
      node, {"name", "role", "stage", "library", "optional", "locate", "entry", "exit", "success", "shape"}));
  Probe probe;
  probe.name = TRY(reader.text("name"));
  probe.role = TRY(reader.choice("role", kRoles));
  probe.stage = reader.has("stage") ? TRY(reader.choice("stage", kStages)) : Stage::Whole;
  probe.success = reader.has("success") ? TRY(reader.choice("success", kSuccesses)) : Success::Always;
  probe.optional = reader.has("optional") && TRY(reader.flag("optional"));
  probe.packed_shape = reader.has("shape") && TRY(reader.choice("shape", kShapes));
  if (reader.has("library")) {
    const bool is_list = reader.table().get("library")->is_array();
    probe.libraries = is_list ? TRY(reader.texts("library")) : std::vector{TRY(reader.text("library"))};
  }
  for (const toml::node& locator : *TRY(reader.list("locate"))) {
    probe.locators.push_back(TRY(parse_locator(locator, runtime)));
  }
  TRY(parse_captures(reader, "entry", probe));
  TRY(parse_captures(reader, "exit", probe));
  TRY(check_probe(reader, probe, runtime));
  return probe;
}

Result<> parse_tables(const toml::node& node, Runtime& runtime) {
  const auto tables = TRY(TomlReader::open(node));
  for (const auto& [name, value] : tables.table()) {
    const auto reader = TRY(TomlReader::open(value, {"root", "steps", "min_slots"}));
    FunctionTable& table = runtime.tables[std::string(name.str())];
    table.root = TRY(reader.text("root"));
    table.min_slots = TRY(reader.number("min_slots", kMaxSlots));
    if (reader.has("steps")) {
      table.steps = TRY(reader.choice_list("steps", kSteps));
    }
  }
  return {};
}

Result<> parse_native(const TomlReader& reader, Runtime& runtime) {
  const toml::node* libraries_node = TRY(reader.node("libraries"));
  const auto libraries = TRY(TomlReader::open(*libraries_node));
  for (const auto& [name, symbols] : libraries.table()) {
    runtime.libraries[std::string(name.str())] = TRY(libraries.texts(name.str()));
  }
  if (reader.has("tables")) {
    TRY(parse_tables(*reader.table().get("tables"), runtime));
  }
  for (const toml::node& probe : *TRY(reader.list("probe"))) {
    runtime.probes.push_back(TRY(parse_probe(probe, runtime)));
  }
  return {};
}

Result<Runtime> parse_document(const toml::table& document) {
  const auto reader =
      TRY(TomlReader::open(document, {"name", "placeholder", "tested_versions", "name_readers", "libraries",
                                      "tables", "probe", "java"}));
  Runtime runtime;
  runtime.name = TRY(reader.text("name"));
  runtime.placeholder = reader.has("placeholder") ? TRY(reader.text("placeholder")) : "model";
  if (reader.has("tested_versions")) {
    runtime.tested_versions = TRY(reader.texts("tested_versions"));
  }
  if (reader.has("name_readers")) {
    runtime.name_readers = TRY(reader.choice_list("name_readers", kReaders));
  }
  if (reader.has("java")) {
    for (const toml::node& method : *TRY(reader.list("java"))) {
      runtime.java_methods.push_back(TRY(parse_java_method(method)));
    }
  }
  if (!reader.has("java") || reader.has("libraries") || reader.has("probe")) {
    TRY(parse_native(reader, runtime));
  }
  return runtime;
}

}  // namespace

std::string_view role_name(Role role) {
  return std::ranges::find(kRoles, role, &Choices<Role>::value_type::second)->first;
}

Result<Runtime> parse_runtime(std::string_view text, const std::string& origin) {
  try {
    return parse_document(toml::parse(text, origin));
  } catch (const toml::parse_error& error) {
    return catalog_error(error.source(), error.description());
  }
}

}  // namespace infertrace
