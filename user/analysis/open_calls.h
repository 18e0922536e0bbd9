// Joins the begins and ends of spans into calls. An inner layer of an inference or a load lends the outer one
// its details, and is not a call of its own. An operator learns its self time, and whose it is.
#pragma once

#include <optional>
#include <unordered_map>

#include "analysis/call.h"

namespace infertrace {

class OpenCalls {
 public:
  void define(const ProcessDefined& process);
  void define(const ModelDefined& model) { models_.emplace(model.id, model); }
  void define(const NameDefined& name) { names_.emplace(name.id, name); }
  void define(const StackDefined& stack) { stacks_.emplace(stack.id, stack); }
  void forget(ProcessId process) { processes_.erase(process); }

  const NameDefined& name(NameId id) const { return names_.at(id); }
  std::shared_ptr<const ProcessDefined> process(ProcessId id) const { return processes_.at(id); }

  bool is_open(SpanId span) const { return open_.contains(span); }
  bool empty() const { return open_.empty(); }

  // Returns the call, unless it is a layer of another or a detail.
  // Without `with_detail` an inference gets no operators, and an operator that is no inference's is left out.
  const Call* begin(const SpanBegin& span, bool with_detail = true);
  bool awaits_detail() const;
  std::optional<Call> end(const SpanEnd& span);
  // Returns how many calls are lost with it.
  std::uint64_t drop(SpanId span);
  // Calls that were folded into an open call of the same function. If that one was left by longjmp, they
  // were calls of their own.
  std::uint64_t doubtful_calls() const;

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const auto& [id, open] : open_) {
      if (!open.folded && !open.call.is_detail()) {
        visit(open.call);
      }
    }
  }

 private:
  struct Open {
    Call call;
    SpanId owner = 0;      // the innermost inference or load that it is, or is in, and that is not folded
    SpanId operation = 0;  // the innermost operator around it, like `module`
    SpanId module = 0;
    std::int64_t inner_ns = 0;  // the time of the operators or modules directly inside it
    bool folded = false;
    bool inside_folded = false;
    std::uint64_t recursions = 0;
  };

  static bool is_layer_of(const Call& inner, const Call& outer);
  static void fold(const Call& inner, Open& outer);
  void place_detail(Open& open) const;
  void end_detail(Open& open, const SpanEnd& span);
  const ModelDefined* model(ModelId id) const;

  std::unordered_map<ProcessId, std::shared_ptr<const ProcessDefined>> processes_;
  std::unordered_map<ModelId, ModelDefined> models_;
  std::unordered_map<NameId, NameDefined> names_;
  std::unordered_map<StackId, StackDefined> stacks_;
  std::unordered_map<SpanId, Open> open_;
};

}  // namespace infertrace
