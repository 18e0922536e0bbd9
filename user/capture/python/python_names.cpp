#include "capture/python/python_names.h"

#include "base/clock.h"
#include "bpf/abi.h"
#include "capture/proc.h"

namespace infertrace {
namespace {

// Addresses are used again: those of objects soon, and those of types and code rarely. An object is looked at
// less often the longer it has stayed the same.
constexpr std::int64_t kShortestObjectLifeNs = 100 * kMicrosecond;
constexpr std::int64_t kLongestObjectLifeNs = 100 * kMillisecond;
constexpr std::int64_t kCodeLifeNs = 5 * kSecond;
constexpr std::size_t kMaxRemembered = 16384;

PythonModel read_model(const PythonObjects& objects, std::uint64_t object, const PythonType& type) {
  PythonModel model{.key = {.name = type.name}, .object = object};
  for (const std::string& path : type.rule->name_from) {
    const auto found = objects.follow(object, path);
    if (const auto name = objects.text(found); name && !name->empty()) {
      model = {.key = {.name = *name}, .object = object, .named_by_class = false};
      break;
    }
    if (const auto class_name = objects.type_name(objects.type_of(found));
        class_name && class_name != "NoneType") {
      model = {.key = {.name = *class_name}, .object = found};
      break;
    }
  }
  for (const std::string& path : type.rule->path_from) {
    if (model.key.path.empty()) {
      model.key.path = objects.text(objects.follow(object, path)).value_or("");
    }
  }
  return model;
}

}  // namespace

void PythonNames::inherit(const PythonNames& parent) {
  parent_ = parent.pid_;
  types_ = parent.types_;
  functions_ = parent.functions_;
  models_ = parent.models_;
}

void PythonNames::prepare(std::int64_t time_ns, unsigned minor_version) {
  now_ns_ = time_ns;
  minor_ = minor_version;
  if (types_.size() + functions_.size() + models_.size() > kMaxRemembered) {
    types_.clear();
    functions_.clear();
    models_.clear();
  }
}

// What can no longer be read is as it was last seen. A worker that has exited is read through its parent.
template <typename Value, typename Read>
const Value* PythonNames::recall(Remembered<Value>& slot, std::int64_t life_ns, Read read) {
  if (now_ns_ >= slot.expires_ns) {
    slot.expires_ns = now_ns_ + life_ns;
    std::optional<Value> value = read(PythonObjects(live_thread(pid_).value_or(pid_), minor_));
    if (!value && !slot.value && parent_ != 0) {
      value = read(PythonObjects(parent_, minor_));
    }
    if (value) {
      slot.value = std::move(value);
    }
  }
  return slot.value ? &*slot.value : nullptr;
}

const PythonType* PythonNames::type(std::uint64_t address, std::uint64_t digest) {
  return recall(types_[{address, digest}], kCodeLifeNs, [&](const PythonObjects& objects) {
    std::optional<PythonType> type = classify(objects, address);
    it_type_name name{};
    type.value_or(PythonType{}).name.copy(name.text, sizeof name.text - 1);
    return digest == 0 || it_digest(&name) == digest ? std::move(type) : std::nullopt;
  });
}

// The rule for the most derived class wins.
std::optional<PythonType> PythonNames::classify(const PythonObjects& objects, std::uint64_t type) const {
  const auto name = objects.type_name(type);
  if (!name) {
    return std::nullopt;
  }
  for (const std::uint64_t base : objects.bases(type)) {
    const std::string base_name = objects.type_name(base).value_or("");
    for (const Runtime& runtime : catalog_) {
      for (const PythonClass& rule : runtime.python.classes) {
        if (rule.bare_name() == base_name &&
            rule.name == objects.module_of(base).value_or("") + '.' + base_name) {
          return rule.ignored ? PythonType{*name} : PythonType{*name, &runtime, &rule};
        }
      }
    }
  }
  // Had the process exited meanwhile, nothing would have matched.
  return objects.type_name(type) == name ? std::optional(PythonType{*name}) : std::nullopt;
}

const std::string* PythonNames::function(std::uint64_t code) {
  return recall(functions_[{code, 0}], kCodeLifeNs,
                [&](const PythonObjects& objects) { return objects.qualified_name(code); });
}

PythonModel PythonNames::model(std::uint64_t object, std::uint64_t type_address, const PythonType& type) {
  PythonModel plain{.key = {.name = type.name}, .object = object};
  if (type.rule->name_from.empty() && type.rule->path_from.empty()) {
    return plain;
  }
  Remembered<PythonModel>& slot = models_[{object, type_address}];
  bool has_changed = false;
  const PythonModel* model = recall(slot, slot.life_ns, [&](const PythonObjects& objects) {
    PythonModel found = read_model(objects, object, type);
    const bool is_there = objects.type_of(object) == type_address;
    has_changed = is_there && slot.value && slot.value->key != found.key;
    slot.life_ns =
        has_changed ? 0 : std::clamp(2 * slot.life_ns, kShortestObjectLifeNs, kLongestObjectLifeNs);
    return is_there ? std::optional(std::move(found)) : std::nullopt;
  });
  PythonModel result = model != nullptr ? *model : plain;
  result.is_unsure = has_changed || model == nullptr;
  return result;
}

}  // namespace infertrace
