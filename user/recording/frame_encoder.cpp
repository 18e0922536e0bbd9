#include "recording/frame_encoder.h"

#include <protozero/varint.hpp>

namespace infertrace {
namespace {

using schema::Frame;

ProtoWriter encode(const ProcessDefined& process) {
  ProtoWriter out;
  out.number(schema::Process::Id, process.id)
      .number(schema::Process::Pid, process.pid)
      .text(schema::Process::Name, process.name);
  for (const auto& [key, value] : process.labels) {
    out.text(schema::Process::Labels, key).text(schema::Process::Labels, value);
  }
  return out;
}

ProtoWriter encode(const ModelDefined& model) {
  ProtoWriter out;
  out.number(schema::Model::Id, model.id)
      .text(schema::Model::Runtime, model.runtime)
      .text(schema::Model::Name, model.name)
      .number(schema::Model::Source, model.source);
  if (model.path) {
    out.text(schema::Model::Path, *model.path);
  }
  return out;
}

ProtoWriter encode(const StackDefined& stack) {
  ProtoWriter out;
  out.number(schema::Stack::Id, stack.id).number(schema::Stack::Complete, stack.complete);
  for (const std::string& frame : stack.frames) {
    out.text(schema::Stack::Frames, frame);
  }
  return out;
}

ProtoWriter encode(const RunInfo& run) {
  return ProtoWriter()
      .number(schema::Run::Id, run.id)
      .text(schema::Run::Host, run.host)
      .text(schema::Run::Version, run.version)
      .number(schema::Run::Monotonic, run.monotonic_ns)
      .number(schema::Run::Unix, run.unix_ns)
      .number(schema::Run::By, run.by ? static_cast<int>(*run.by) + 1 : 0)
      .number(schema::Run::Warmup, run.warmup)
      .number(schema::Run::SystemWide, run.is_system_wide);
}

ProtoWriter encode(const Generation& generation) {
  using Field = schema::Generation;
  return ProtoWriter()
      .number(Field::Process, generation.process->id)
      .number(Field::Model, generation.model->id)
      .number(Field::End, generation.end_ns)
      .number(Field::PromptTokens, generation.prompt_tokens)
      .number(Field::FirstToken, generation.first_token_ns)
      .number(Field::LaterTokens, generation.later_tokens)
      .number(Field::Later, generation.later_ns);
}

ProtoWriter encode(const Checkpoint& checkpoint) {
  return ProtoWriter()
      .number(schema::Stretch::Kind, checkpoint.kind)
      .number(schema::Stretch::From, checkpoint.from_ns)
      .number(schema::Stretch::To, checkpoint.to_ns)
      .number(schema::Stretch::Observed, checkpoint.observed)
      .number(schema::Stretch::Doubtful, checkpoint.doubtful_calls);
}

template <typename... Numbers>
void assign(std::vector<std::int64_t>& out, Numbers... numbers) {
  out = {static_cast<std::int64_t>(numbers)...};
}

}  // namespace

void FrameEncoder::define(const ProcessDefined& process, const ModelDefined* model) {
  if (is_new(Frame::Processes, process.id)) {
    fields_.message(Frame::Processes, encode(process));
  }
  if (model != nullptr && is_new(Frame::Models, model->id)) {
    fields_.message(Frame::Models, encode(*model));
  }
}

void FrameEncoder::define(NameId id, const std::string* text) {
  if (is_new(Frame::Names, id)) {
    fields_.message(Frame::Names, ProtoWriter().number(schema::Name::Id, id).text(schema::Name::Text, *text));
  }
}

void FrameEncoder::define_all_of(const Call& call) {
  define(*call.process, call.model);
  if (call.stack != nullptr && is_new(Frame::Stacks, call.stack->id)) {
    fields_.message(Frame::Stacks, encode(*call.stack));
  }
  define(call.begin.name, call.name);
  define(call.begin.node, call.node);
  define(call.begin.runtime, call.runtime);
}

// The numbers are in the order of CallType's fields.
std::size_t FrameEncoder::type_of(const Call& call) {
  const SpanBegin& begin = call.begin;
  assign(numbers_, begin.kind, begin.process, begin.tid, begin.name,
         call.model != nullptr ? call.model->id : 0, call.stack != nullptr ? call.stack->id : 0, begin.node,
         begin.runtime, call.outcome, call.timing, begin.placement, begin.batch.value_or(-1) + 1,
         begin.input_shape ? begin.input_shape->size() + 1 : 0);
  if (begin.input_shape) {
    numbers_.insert(numbers_.end(), begin.input_shape->begin(), begin.input_shape->end());
  }
  const std::string key(reinterpret_cast<const char*>(numbers_.data()),
                        numbers_.size() * sizeof(std::int64_t));
  const auto [type, is_new_type] = types_.try_emplace(key, types_.size());
  if (is_new_type) {
    define_all_of(call);
    ProtoWriter out;
    for (std::uint32_t field = 1; field <= numbers_.size(); ++field) {
      if (numbers_[field - 1] != 0 || field >= schema::CallType::Shape) {
        out.number(std::min<std::uint32_t>(field, schema::CallType::Shape), numbers_[field - 1]);
      }
    }
    fields_.message(Frame::Types, out);
  }
  return type->second;
}

void FrameEncoder::add_to(Columns& columns, const Call& call) {
  using schema::Calls;
  const auto id = static_cast<std::int64_t>(call.begin.id);
  const auto back = [&](SpanId other) { return other != 0 ? id - static_cast<std::int64_t>(other) : 0; };
  columns.put(Calls::Type, type_of(call));
  columns.step(Calls::IdStep, id);
  columns.step(Calls::EndStep, call.end_ns());
  columns.put(Calls::Duration, call.duration_ns);
  columns.put(Calls::ParentBack, back(call.begin.parent));
  columns.put(Calls::OwnerBack, back(call.owner));
  columns.put(Calls::Inner, call.is_detail() ? call.duration_ns - call.self_ns : 0);
  columns.put(Calls::Engine, call.engine_ns.value_or(-1) + 1);
  const ThreadTimes times = call.times.value_or(ThreadTimes());
  columns.put(Calls::OffCpu, call.times ? call.duration_ns - times.on_cpu_ns + 1 : 0);
  columns.put(Calls::RunQueue, times.run_queue_ns);
  columns.put(Calls::Throttled, times.throttled_ns);
  columns.put(Calls::Switches, times.switches);
  columns.put(Calls::MajorFaults, times.major_faults);
  columns.put(Calls::MinorFaults, times.minor_faults);
  columns.put(Calls::Pause, call.circumstances.pause_ns);
  columns.put(Calls::Others, call.circumstances.others_tenths);
  columns.put(Calls::Early, call.circumstances.is_early);
  columns.put(Calls::Prefill, call.tokens.prefill);
  columns.put(Calls::Decode, call.tokens.decode);
  columns.put(Calls::UnknownTokens, call.tokens.unknown);
  columns.put(Calls::Thinned, call.is_thinned);
  columns.put(Calls::Probes, call.probes_ns);
}

void FrameEncoder::add(const GpuActivity& activity) {
  using schema::Gpu;
  define(*activity.process, activity.model);
  if (activity.name != nullptr) {
    define(activity.name->id, &activity.name->text);
  }
  gpu_.put(Gpu::Kind, activity.kind);
  gpu_.put(Gpu::View, activity.view);
  gpu_.put(Gpu::Owner, activity.owner);
  gpu_.put(Gpu::Request, activity.request);
  gpu_.put(Gpu::Direction, activity.direction);
  gpu_.put(Gpu::Failed, activity.failed);
  gpu_.put(Gpu::Process, activity.process->id);
  gpu_.put(Gpu::Model, activity.model != nullptr ? activity.model->id : 0);
  gpu_.put(Gpu::Name, activity.name != nullptr ? activity.name->id : 0);
  gpu_.step(Gpu::InferenceStep, static_cast<std::int64_t>(activity.inference));
  for (std::size_t column = Gpu::FirstNumber; const GpuColumn& each : kGpuColumns) {
    if (each.is_step) {
      gpu_.step(column, activity.*each.member);
    } else {
      // Only false records from a target add up to more, and they must not cost others their frame.
      gpu_.put(column, std::min(activity.*each.member, schema::kLargestGpuNumber));
    }
    ++column;
  }
}

void FrameEncoder::Columns::append(std::size_t column, std::int64_t value) {
  protozero::add_varint_to_buffer(&packed_.at(column), protozero::encode_zigzag64(value));
}

// The first column tells how many rows there are.
ProtoWriter FrameEncoder::Columns::encode() const {
  ProtoWriter out;
  for (std::uint32_t column = 1; column < packed_.size(); ++column) {
    const std::string& values = packed_.at(column);
    if (values.find_first_not_of('\0') != std::string::npos || (column == 1 && !values.empty())) {
      out.text(column, values);
    }
  }
  return out;
}

void FrameEncoder::add(const Note& note) {
  if (const auto* loss = std::get_if<Loss>(&note)) {
    losses_[loss->cause] += loss->count;
  } else if (const auto* gap = std::get_if<Gap>(&note)) {
    fields_.message(Frame::Gaps, ProtoWriter()
                                     .number(schema::Gap::Pid, gap->pid)
                                     .number(schema::Gap::Reason, gap->reason)
                                     .number(schema::Gap::Start, gap->start_ns)
                                     .number(schema::Gap::End, gap->end_ns));
  } else if (const auto* warning = std::get_if<Warning>(&note)) {
    fields_.message(Frame::Warnings, ProtoWriter()
                                         .text(schema::Warning::Code, warning->code)
                                         .text(schema::Warning::Message, warning->message));
  } else if (const auto* probing = std::get_if<Probing>(&note)) {
    fields_.text(Frame::Probed, probing->what);
  } else if (const auto* ended = std::get_if<ProcessEnded>(&note)) {
    fields_.number(Frame::Ended, ended->id);
  } else if (const auto* generation = std::get_if<Generation>(&note)) {
    define(*generation->process, generation->model);
    fields_.message(Frame::Generations, encode(*generation));
  } else if (const auto* overhead = std::get_if<Overhead>(&note)) {
    fields_.message(Frame::Overheads, ProtoWriter()
                                          .number(schema::Overhead::Hits, overhead->hits)
                                          .number(schema::Overhead::Cost, overhead->cost_ns)
                                          .number(schema::Overhead::Traced, overhead->traced_ns));
  } else {
    fields_.number(Frame::Dropped, std::get<SpanDropped>(note).id);
  }
}

std::string FrameEncoder::finish(const RunInfo& run, std::uint64_t number, const Checkpoint& checkpoint) {
  Columns in_flight;
  for (const Call& call : checkpoint.in_flight) {
    add_to(in_flight, call);
  }
  ProtoWriter frame;
  frame.text(Frame::Magic, schema::kMagic)
      .number(Frame::Version, schema::kVersion)
      .message(Frame::Run, encode(run))
      .number(Frame::Number, number)
      .fields_of(fields_)
      .message(Frame::Calls, calls_.encode())
      .message(Frame::InFlight, in_flight.encode())
      .message(Frame::Stretch, encode(checkpoint))
      .message(Frame::Gpu, gpu_.encode());
  for (const auto& [cause, count] : losses_) {
    frame.message(Frame::Losses,
                  ProtoWriter().number(schema::Loss::Cause, cause).number(schema::Loss::Count, count));
  }
  return frame.bytes();
}

}  // namespace infertrace
