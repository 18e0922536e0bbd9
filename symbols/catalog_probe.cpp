#include "symbols/catalog_entries.h"

namespace infertrace {
namespace {

constexpr std::uint32_t kMaxSlots = 4096;

const Choices<Role> kRoles = {
    {"inference", Role::Inference}, {"complete", Role::Complete}, {"load", Role::Load},
    {"link", Role::Link},           {"part", Role::Part},         {"release", Role::Release},
    {"caller", Role::Caller},       {"operator", Role::Operator}, {"label", Role::Label},
    {"worker", Role::Worker},       {"gpu_call", Role::GpuCall},  {"gpu_launch", Role::GpuLaunch}};
const Choices<Stage> kStages = {{"first", Stage::First}, {"last", Stage::Last}};
const Choices<Success> kSuccesses = {
    {"zero", Success::Zero}, {"nonzero", Success::Nonzero}, {"zero_or_one", Success::ZeroOrOne}};
const Choices<Step> kSteps = {
    {"reference", Step::Reference}, {"pointer", Step::Pointer}, {"jump", Step::Jump}};
const Choices<OperatorReader> kOperatorReaders = {{"label", OperatorReader::Label},
                                                  {"ort_kernels", OperatorReader::OrtKernels}};

// What a role has any use for.
struct RoleKeys {
  std::vector<std::string> own;
  std::vector<std::string> at_entry;
  std::vector<std::string> at_exit;
};

const std::map<Role, RoleKeys> kRoleKeys = {
    {Role::Inference,
     {{"success", "shape", "outermost", "async", "name_pattern"},
      {"handle", "owner", "name", "items", "rank", "dims", "inputs", "inputs_end", "keep", "skip", "token",
       "llama_batch"},
      {"result"}}},
    {Role::Complete, {{"success"}, {"token", "result"}, {}}},
    {Role::Load,
     {{"success", "stage", "name_pattern"}, {"handle", "owner", "path"}, {"handle", "name", "result"}}},
    {Role::Link, {{"success"}, {"handle", "owner", "path"}, {"handle", "result"}}},
    {Role::Part, {{}, {"handle"}, {}}},
    {Role::Release, {{}, {"handle"}, {}}},
    {Role::Caller, {}},
    {Role::Operator,
     {{"success", "outermost", "on_workers", "name_pattern", "name_string", "reader"},
      {"handle", "token", "name", "node", "keep", "skip"},
      {"result"}}},
    {Role::Label, {{"name_pattern"}, {"handle", "name"}, {}}},
    {Role::Worker, {{}, {"keep", "skip"}, {}}},
    {Role::GpuCall, {{"success"}, {"bytes"}, {"result"}}},
    {Role::GpuLaunch, {{"success"}, {}, {"result"}}}};

Result<std::vector<Step>> parse_steps(const TomlReader& reader) {
  return reader.has("steps") ? reader.choice_list("steps", kSteps) : std::vector<Step>();
}

Result<Locator> parse_locator(const toml::node& node, const Runtime& runtime) {
  const auto reader = TRY(TomlReader::open(node, {"symbol", "steps", "strings", "table", "slot"}));
  if (reader.has("symbol") && reader.table().size() == (reader.has("steps") ? 2 : 1)) {
    SymbolLocator locator{TRY(reader.text("symbol"))};
    locator.steps = TRY(parse_steps(reader));
    return Locator(locator);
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

Result<> check_probe(const TomlReader& reader, const Probe& probe, const Runtime& runtime) {
  const Reads& reads = probe.reads;
  const auto is = [&](auto... roles) { return ((probe.role == roles) || ...); };
  if (!std::ranges::all_of(probe.libraries,
                           [&](const auto& name) { return runtime.libraries.contains(name); })) {
    return reader.error("library", "must name an entry of [libraries]");
  }
  if (reads.has(Field::Result) != reader.has("success")) {
    return reader.error("success", "and 'result' go together");
  }
  if (probe.stage != Stage::Whole &&
      (!reads.has(Field::Handle) || reads.captures.at(Field::Handle).at_exit)) {
    return reader.error("stage", "needs 'entry.handle'");
  }
  if ((is(Role::Link, Role::Part, Role::Release, Role::Label) || probe.reader != OperatorReader::None) &&
      !reads.has(Field::Handle)) {
    return reader.error("role", "needs a 'handle'");
  }
  if (is(Role::Load) && !reads.has(Field::Handle) &&
      std::ranges::count(runtime.probes, Role::Part, &Probe::role) == 0) {
    return reader.error("role", "needs a 'handle', or a probe of the role 'part' before it");
  }
  if (is(Role::Link) && !reads.has(Field::Owner) && !reads.has(Field::Path)) {
    return reader.error("role", "needs 'entry.owner' or 'entry.path'");
  }
  if ((is(Role::Complete) || probe.async || probe.reader == OperatorReader::OrtKernels) &&
      !reads.has(Field::Token)) {
    return reader.error("role", "needs 'entry.token'");
  }
  if (is(Role::Label) && !reads.has(Field::Name)) {
    return reader.error("role", "needs 'entry.name'");
  }
  return {};
}

Result<> parse_naming(const TomlReader& reader, Probe& probe) {
  if (reader.has("name_pattern")) {
    const auto pattern = NamePattern::parse(TRY(reader.text("name_pattern")));
    if (!pattern) {
      return reader.error("name_pattern", pattern.error().message);
    }
    probe.name_pattern = *pattern;
  }
  probe.name_string = reader.has("name_string") ? TRY(reader.text("name_string")) : "";
  probe.reader = reader.has("reader") ? TRY(reader.choice("reader", kOperatorReaders)) : OperatorReader::None;
  return {};
}

}  // namespace

std::string_view role_name(Role role) {
  return std::ranges::find(kRoles, role, &Choices<Role>::value_type::second)->first;
}

Result<Probe> parse_probe(const toml::node& node, const Runtime& runtime) {
  Probe probe;
  const auto any_keys = TRY(TomlReader::open(node));
  // Without a role any key may be right, but a misspelt one is still the first thing to report.
  probe.role = any_keys.has("role") ? TRY(any_keys.choice("role", kRoles)) : Role::Inference;
  const RoleKeys& role_keys = kRoleKeys.at(probe.role);
  std::vector<std::string> keys = {"name", "role", "library", "optional", "locate", "entry", "exit"};
  keys.insert(keys.end(), role_keys.own.begin(), role_keys.own.end());
  const auto reader = TRY(TomlReader::open(node, keys));
  TRY(reader.node("role"));
  probe.name = TRY(reader.text("name"));
  probe.stage = reader.has("stage") ? TRY(reader.choice("stage", kStages)) : Stage::Whole;
  probe.success = reader.has("success") ? TRY(reader.choice("success", kSuccesses)) : Success::Always;
  probe.optional = TRY(reader.flag("optional"));
  probe.outermost = TRY(reader.flag("outermost"));
  probe.async = TRY(reader.flag("async"));
  probe.on_workers = TRY(reader.flag("on_workers"));
  probe.libraries = TRY(reader.any_texts("library"));
  for (const toml::node& locator : *TRY(reader.list("locate"))) {
    probe.locators.push_back(TRY(parse_locator(locator, runtime)));
  }
  probe.reads = TRY(parse_reads(reader, role_keys.at_entry, role_keys.at_exit));
  TRY(parse_naming(reader, probe));
  TRY(check_probe(reader, probe, runtime));
  return probe;
}

Result<FunctionTable> parse_table(const toml::node& node) {
  const auto reader = TRY(TomlReader::open(node, {"root", "steps", "min_slots"}));
  FunctionTable table;
  table.root = TRY(reader.text("root"));
  table.min_slots = TRY(reader.number("min_slots", kMaxSlots));
  table.steps = TRY(parse_steps(reader));
  return table;
}

}  // namespace infertrace
