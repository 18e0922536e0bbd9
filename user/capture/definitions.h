// Hands out the ids that events use, and sends each definition the first time it is needed.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "model/source.h"
#include "symbols/catalog.h"

namespace infertrace {

struct ModelKey {
  std::string path;
  std::uint64_t origin = 0;  // tells equal relative paths apart
  std::string name;          // empty unless the runtime has one of its own

  auto operator<=>(const ModelKey&) const = default;
};

class Definitions {
 public:
  explicit Definitions(EventSink& sink) : sink_(sink) {}

  SpanId new_span() { return ++last_span_; }
  ProcessId new_process(ProcessDefined process);
  NameId name(const std::string& text);
  // For text from a target, which may hold any number of them. Past a limit they all get one name.
  NameId bounded_name(const std::string& text);
  const std::string& text_of(NameId name) const { return *texts_.at(name - 1); }
  // Returns 0 once there are too many.
  StackId stack(StackDefined stack);

  // One file is one model, however many processes load it and however often.
  ModelId model(const Runtime& runtime, const ModelKey& key, ModelSource source);
  ModelId new_placeholder(const Runtime& runtime);
  // Empty for a placeholder, and for 0.
  ModelKey key_of(ModelId model) const;

 private:
  ModelId define(ModelDefined model);
  ModelId overflow_model(const Runtime& runtime);

  EventSink& sink_;
  SpanId last_span_ = 0;
  ProcessId last_process_ = 0;
  ModelId last_model_ = 0;
  std::unordered_map<std::string, NameId> names_;
  std::vector<const std::string*> texts_;
  std::unordered_map<ModelId, ModelKey> keys_;
  std::map<std::pair<std::vector<std::string>, bool>, StackId> stacks_;
  std::map<std::pair<const Runtime*, ModelKey>, ModelId> models_;
  std::map<const Runtime*, ModelId> overflow_models_;
  std::map<std::string, unsigned> placeholder_counts_;
};

}  // namespace infertrace
