#include "capture/site_table.h"

#include <algorithm>
#include <cstring>

namespace infertrace {
namespace {

static_assert(static_cast<int>(Field::Handle) == IT_HANDLE && static_cast<int>(Field::Rank) == IT_RANK &&
              static_cast<int>(Field::InputsEnd) == IT_INPUTS_END);
static_assert(static_cast<int>(Shape::TensorImpl) == IT_SHAPE_TENSOR_IMPL);
static_assert(Expression::kMaxLoads == IT_MAX_LOADS);

std::uint8_t encode_origin(const Expression& expression) {
  switch (expression.origin) {
    case Origin::StructReturn:
      return IT_STRUCT_RETURN;
    case Origin::StackPointer:
      return IT_STACK_POINTER;
    case Origin::ReturnValue:
      return IT_RETURN_VALUE;
    case Origin::Argument:
      break;
  }
  return static_cast<std::uint8_t>(expression.argument);
}

it_read encode_read(const Capture& capture) {
  it_read read{};
  const auto found = capture.by_arch.find(kHostArch);
  if (found == capture.by_arch.end()) {
    return read;
  }
  const Expression& expression = found->second;
  read.moment = capture.at_exit ? IT_AT_EXIT : IT_AT_ENTRY;
  read.origin = encode_origin(expression);
  read.loads = static_cast<std::uint8_t>(expression.offsets.size() - 1);
  read.stride = expression.stride;
  read.stride_at = expression.stride_at;
  read.bytes = expression.bytes;
  std::ranges::copy(expression.offsets, std::begin(read.offsets));
  return read;
}

it_derived encode_derived(const Derived& value) {
  const unsigned how = (value.is_known ? IT_KNOWN : 0) | (value.in_memory ? IT_IN_MEMORY : 0) |
                       (value.is_narrow ? IT_NARROW : 0);
  return {value.offset, value.base.value_or(IT_NO_REGISTER), static_cast<__u16>(how)};
}

it_site early_behaviour(const EarlyExit& exit) {
  it_site behaviour{.actions = IT_EARLY_EXIT,
                    .jump = {.base = IT_NO_REGISTER,
                             .index = IT_NO_REGISTER,
                             .condition = exit.condition.value_or(IT_UNCONDITIONAL)}};
  behaviour.early[exit.when_taken ? 1 : 0] = {encode_derived(exit.stack_pointer),
                                              encode_derived(exit.result)};
  return behaviour;
}

// One instruction can be an entry, and lead to an exit either way.
void merge(const it_site& added, it_site& site) {
  const bool is_new = (site.actions | added.actions) != site.actions;
  site.actions |= added.actions;
  if ((added.actions & (IT_DEPART | IT_EARLY_EXIT)) != 0) {
    site.jump = added.jump;
    for (std::size_t way = 0; way < std::size(site.early); ++way) {
      site.early[way] = added.early[way].sp.how != 0 ? added.early[way] : site.early[way];
    }
  } else if (is_new && (added.actions & IT_RETURN) == 0) {
    site.read_set = added.read_set;
    site.stack_correction = added.stack_correction;
    site.loader_state = added.loader_state;
    site.python_minor = added.python_minor;
    site.python_method = added.python_method;
  }
}

it_site departure_behaviour(const Departure& departure) {
  const JumpOperand& jump = departure.jump;
  return {.actions = IT_DEPART,
          .jump = {.displacement = jump.displacement,
                   .inside_start = static_cast<std::int32_t>(departure.inside.start - departure.site.address),
                   .inside_end = static_cast<std::int32_t>(departure.inside.end - departure.site.address),
                   .base = jump.base.value_or(IT_NO_REGISTER),
                   .index = jump.index.value_or(IT_NO_REGISTER),
                   .scale = jump.scale,
                   .in_memory = static_cast<std::uint8_t>(jump.in_memory),
                   .condition = jump.condition.value_or(IT_UNCONDITIONAL)}};
}

std::uint32_t helper_action(Helper helper) {
  switch (helper) {
    case Helper::Throw:
      return IT_THROW;
    case Helper::Catch:
      return IT_CATCH;
    case Helper::Loader:
      return IT_LOADER;
    case Helper::JavaMarker:
      return IT_JAVA;
    case Helper::PythonCall:
    case Helper::PythonMethod:
      return IT_ENTER | IT_PYTHON | IT_READS_AT_EXIT;
    case Helper::GpuMarker:
      return IT_GPU_BATCH;
    case Helper::Sign:
      return IT_SIGN;
    case Helper::GpuSwitch:
    case Helper::None:
      break;
  }
  return 0;
}

std::uint32_t probe_actions(const Probe& probe) {
  unsigned actions = probe.needs_exits() ? IT_ENTER : IT_MARK;
  if (probe.serves_operators() || probe.serves_gpu()) {
    actions |= IT_DETAIL;
  } else if (probe.role != Role::Inference && probe.role != Role::Caller) {
    actions |= IT_NAMES_MODEL;
  }
  actions |= probe.role == Role::Inference && probe.reads.has(Field::Node) ? IT_SEQUENCES : 0;
  actions |= probe.serves_operators() ? IT_OPERATOR : 0;
  actions |= probe.reads.any_at_exit() ? IT_READS_AT_EXIT : 0;
  // What is named from the target's memory must be read before it is freed.
  actions |= probe.stage == Stage::Last ? IT_WAKE : 0;
  actions |= probe.reader == OperatorReader::OrtKernels ? IT_WAKE_IF_NEW : 0;
  return actions;
}

// What bpf/python_calls.h expects to have been read.
Reads python_reads(const std::string& self) {
  const auto read = [](const std::string& text) {
    return Capture{text == "ret", {{kHostArch, *parse_expression(text, kHostArch)}}};
  };
  return {{{Field::Handle, read(self)},
           {Field::Owner, read("[" + self + "+8]")},
           {Field::Token, read("[[" + self + "+8]+24]")},
           {Field::Result, read("ret")}}};
}

}  // namespace

SiteTable::SiteTable(BpfTracer& tracer, const Catalog& catalog) : tracer_(tracer) {
  std::map<std::string_view, std::uint32_t> uses;
  for (const Runtime& runtime : catalog) {
    for (const PythonClass& each : runtime.python.classes) {
      uses[each.bare_name()] |= IT_TYPE_MODEL;
    }
    for (const std::string& method : runtime.python.inside) {
      uses[method] |= IT_MODEL_METHOD;
    }
    for (const PythonInput& each : runtime.python.inputs) {
      const std::uint32_t use = each.symbolic ? std::uint32_t{IT_TYPE_SYMBOLIC} : read_set_for(each.reads);
      uses[each.type] =
          (uses[each.type] & IT_TYPE_MODEL) | use | (each.not_in_lists ? IT_TYPE_NOT_IN_LISTS : 0);
    }
  }
  for (const auto& [name, use] : uses) {
    tracer_.set_type_use(name, use);
  }
}

std::vector<ActiveSite> SiteTable::add(const FunctionPlan& function) {
  std::vector<ActiveSite> active;
  if (sites_.size() + function.exits.sites().size() >= kFirstSpareSite) {
    return active;
  }
  for (const Site& site : function.exits.returns) {
    active.push_back(add_site(site, {.actions = IT_RETURN}));
  }
  for (const EarlyExit& exit : function.exits.early) {
    active.push_back(add_site(exit.site, early_behaviour(exit)));
  }
  for (const Departure& departure : function.exits.departures) {
    active.push_back(add_site(departure.site, departure_behaviour(departure)));
  }
  ActiveSite& entry = active.emplace_back(add_site(function.entry, entry_behaviour(function)));
  entry.is_entry = true;
  // In another process the same function can tail-call into another copy of a library.
  FunctionPlan& known = functions_.try_emplace(entry.id, function).first->second;
  known.exits.tail_targets.insert(function.exits.tail_targets.begin(), function.exits.tail_targets.end());
  if (known.custom_name.empty()) {
    known.custom_name = function.custom_name;
  }
  return active;
}

ActiveSite SiteTable::add_site(const Site& site, const it_site& behaviour) {
  const auto next_id = static_cast<SiteId>(sites_.size());
  Entry& entry = sites_.try_emplace({site.file, site.address}, Entry{next_id}).first->second;
  const it_site before = entry.behaviour;
  merge(behaviour, entry.behaviour);
  entry.behaviour.actions |= site.emulated ? 0 : IT_STEPPED;
  if (std::memcmp(&before, &entry.behaviour, sizeof before) != 0) {
    tracer_.set_site(entry.id, entry.behaviour);
  }
  return {entry.id, site};
}

it_site SiteTable::entry_behaviour(const FunctionPlan& function) {
  it_site behaviour{.actions = helper_action(function.helper),
                    .stack_correction = function.entry.stack_correction};
  if (function.loader_state) {
    behaviour.loader_state = static_cast<std::int32_t>(*function.loader_state - function.entry.address);
  }
  if (!function.custom_name.empty()) {
    behaviour.actions |= IT_ENTER | IT_UNFILTERED;
  }
  if (const Probe* probe = function.probe) {
    behaviour.actions |= probe_actions(*probe);
    behaviour.read_set = read_set_for(probe->reads);
  }
  if (function.calls_python()) {
    static const Reads kCallReads = python_reads("arg0");
    static const Reads kMethodReads = python_reads("[arg0+24]");
    behaviour.python_method = function.helper == Helper::PythonMethod ? 1 : 0;
    behaviour.actions |= function.wants_submodules ? IT_DETAIL : 0;
    behaviour.read_set = read_set_for(behaviour.python_method != 0 ? kMethodReads : kCallReads);
    behaviour.python_minor = function.python_minor;
  } else if (function.wants_stack) {
    behaviour.actions |= IT_STACK;
  }
  if (!function.exits.tail_targets.empty()) {
    behaviour.actions |= IT_TAIL_CALLS;
  }
  return behaviour;
}

std::uint16_t SiteTable::read_set_for(const Reads& reads) {
  if (reads.captures.empty()) {
    return 0;
  }
  const auto [entry, is_new] = read_sets_.try_emplace(&reads, read_sets_.size() + 1);
  if (is_new) {
    it_read_set set{.shape = static_cast<__u16>(reads.shape),
                    .keeps_zero = static_cast<__u16>(reads.keeps_zero)};
    for (const auto& [field, capture] : reads.captures) {
      set.reads[static_cast<std::size_t>(field)] = encode_read(capture);
    }
    tracer_.set_read_set(entry->second, set);
  }
  return entry->second;
}

}  // namespace infertrace
