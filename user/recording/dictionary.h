// Keeps what the calls of recordings point to, and gives it ids that hold across runs: a file that two runs
// loaded is one model.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "model/event.h"

namespace infertrace {

class Dictionary {
 public:
  const NameDefined& name(std::string text);
  const StackDefined& stack(StackDefined stack);
  // `model.id` is as in that run.
  const ModelDefined& model(std::uint64_t run, ModelDefined model);

  // Whether the recordings hold more than any that infertrace writes.
  bool is_full() const;

 private:
  using ModelKey = std::tuple<std::string, std::string, std::optional<std::string>, std::uint64_t, ModelId>;

  std::map<std::string, NameDefined> names_;
  std::map<std::pair<std::vector<std::string>, bool>, StackDefined> stacks_;
  std::map<ModelKey, ModelDefined> models_;
  std::size_t bytes_ = 0;
};

}  // namespace infertrace
