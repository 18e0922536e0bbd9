#include "symbols/catalog_entries.h"

namespace infertrace {
namespace {

const Choices<Arch> kArchs = {{"x86_64", Arch::X8664}, {"arm64", Arch::Arm64}};
const Choices<Shape> kShapes = {
    {"array", Shape::Array}, {"tensor_shape", Shape::TensorShape}, {"tensor_impl", Shape::TensorImpl}};
const Choices<Field> kFields = {{"handle", Field::Handle}, {"owner", Field::Owner},
                                {"items", Field::Items},   {"path", Field::Path},
                                {"keep", Field::Keep},     {"skip", Field::Keep},
                                {"result", Field::Result}, {"name", Field::Name},
                                {"node", Field::Node},     {"token", Field::Token},
                                {"rank", Field::Rank},     {"dims", Field::Dims},
                                {"inputs", Field::Inputs}, {"inputs_end", Field::InputsEnd},
                                {"bytes", Field::Token},   {"llama_batch", Field::Node}};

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

Result<> parse_moment(const TomlReader& outer, std::string_view moment, const std::vector<std::string>& keys,
                      Reads& reads) {
  if (!outer.has(moment)) {
    return {};
  }
  if (keys.empty()) {
    return outer.error(moment, "has nothing to read in a probe of this role");
  }
  const auto reader = TRY(TomlReader::open(*outer.table().get(moment), keys));
  for (const auto& [key, value] : reader.table()) {
    const Field field = TRY(choose(kFields, key.str(), key.source()));
    if (!reads.captures.emplace(field, TRY(parse_capture(value, moment == "exit"))).second) {
      return reader.error(key.str(), "is read twice");
    }
    reads.keeps_zero |= key.str() == "skip";
  }
  return {};
}

}  // namespace

Result<Reads> parse_reads(const TomlReader& reader, const std::vector<std::string>& at_entry,
                          const std::vector<std::string>& at_exit) {
  Reads reads;
  reads.shape = reader.has("shape") ? TRY(reader.choice("shape", kShapes)) : Shape::Array;
  TRY(parse_moment(reader, "entry", at_entry, reads));
  TRY(parse_moment(reader, "exit", at_exit, reads));
  if (reads.shape == Shape::Array && reads.has(Field::Rank) != reads.has(Field::Dims)) {
    return reader.error("entry", "needs both 'rank' and 'dims', or neither");
  }
  if (reads.has(Field::InputsEnd) && !(reads.has(Field::Inputs) && reads.has(Field::Dims))) {
    return reader.error("entry", "needs 'inputs' and 'dims' with 'inputs_end'");
  }
  return reads;
}

}  // namespace infertrace
