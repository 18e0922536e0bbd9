#include "capture/definitions.h"

#include <fmt/core.h>

#include "model/model_name.h"

namespace infertrace {
namespace {

constexpr ModelId kMaxModels = 2000;
constexpr std::size_t kMaxStacks = 10000;
constexpr std::size_t kMaxNames = 100000;

}  // namespace

ProcessId Definitions::new_process(ProcessDefined process) {
  process.id = ++last_process_;
  sink_.accept(std::move(process));
  return last_process_;
}

NameId Definitions::name(const std::string& text) {
  const auto [entry, is_new] = names_.try_emplace(text, names_.size() + 1);
  if (is_new) {
    texts_.push_back(&entry->first);
    sink_.accept(NameDefined{entry->second, text});
  }
  return entry->second;
}

NameId Definitions::bounded_name(const std::string& text) {
  if (names_.size() < kMaxNames || names_.contains(text)) {
    return name(text);
  }
  sink_.accept(Warning{"too_many_names",
                       fmt::format("operators, nodes, modules and kernels after the first {} distinct "
                                   "ones are counted together as (other)",
                                   kMaxNames)});
  return name("(other)");
}

StackId Definitions::stack(StackDefined stack) {
  std::pair key{stack.frames, stack.complete};
  if (const auto known = stacks_.find(key); known != stacks_.end()) {
    return known->second;
  }
  if (stacks_.size() >= kMaxStacks) {
    sink_.accept(Warning{"too_many_stacks",
                         fmt::format("stacks after the first {} distinct ones are left out", kMaxStacks)});
    return 0;
  }
  stack.id = static_cast<StackId>(stacks_.size() + 1);
  sink_.accept(stack);
  return stacks_[std::move(key)] = stack.id;
}

ModelId Definitions::model(const Runtime& runtime, const ModelKey& key, ModelSource source) {
  const std::string& path = key.path;
  if (const auto known = models_.find({&runtime, key}); known != models_.end()) {
    return known->second;
  }
  if (models_.size() >= kMaxModels) {
    return overflow_model(runtime);
  }
  if (source == ModelSource::CommandLine) {
    sink_.accept(
        Warning{"model_name_guessed",
                fmt::format("the name {} is taken from the command line, because the model was loaded "
                            "before the trace and its file is not mapped",
                            model_name(path))});
  }
  const std::string name = key.name.empty() ? model_name(path) : key.name;
  const ModelId id =
      define({0, runtime.name, name, path.empty() ? std::nullopt : std::optional(path), source});
  keys_.emplace(id, key);
  return models_[{&runtime, key}] = id;
}

ModelKey Definitions::key_of(ModelId model) const {
  const auto found = keys_.find(model);
  return found != keys_.end() ? found->second : ModelKey{};
}

ModelId Definitions::new_placeholder(const Runtime& runtime) {
  // They have a bound of their own, so that a stream of short-lived ones cannot crowd out those with names.
  if (last_model_ - models_.size() >= kMaxModels) {
    return overflow_model(runtime);
  }
  const std::string name =
      fmt::format("{}-{}", runtime.placeholder, ++placeholder_counts_[runtime.placeholder]);
  return define({0, runtime.name, name, std::nullopt, ModelSource::Placeholder});
}

ModelId Definitions::overflow_model(const Runtime& runtime) {
  ModelId& id = overflow_models_[&runtime];
  if (id == 0) {
    sink_.accept(
        Warning{"too_many_models",
                fmt::format("models after the first {} are counted together as (other)", kMaxModels)});
    id = define({0, runtime.name, "(other)", std::nullopt, ModelSource::Placeholder});
  }
  return id;
}

ModelId Definitions::define(ModelDefined model) {
  model.id = ++last_model_;
  sink_.accept(std::move(model));
  return last_model_;
}

}  // namespace infertrace
