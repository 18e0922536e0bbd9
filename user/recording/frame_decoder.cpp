#include "recording/frame_decoder.h"

#include <unordered_map>

#include "recording/flat_message.h"
#include "recording/gpu_columns.h"

namespace infertrace {
namespace {

using schema::Frame;

// These keep every sum and difference from overflowing. A run's own ids take the low bits.
constexpr std::int64_t kLatestNs = 1LL << 61;
constexpr std::int64_t kLongestNs = 1LL << 52;
constexpr std::int64_t kLargestSize = 1LL << 31;
constexpr unsigned kIdBits = 44;
constexpr std::int64_t kLargestId = (1LL << kIdBits) - 1;

std::int64_t within(std::int64_t value, std::int64_t lowest, std::int64_t highest) {
  require(value >= lowest && value <= highest);
  return value;
}

FlatMessage frame_of(std::string_view content) {
  const FlatMessage recording(content);
  require(recording.texts(schema::Recording::Frames).size() == 1);
  return FlatMessage(recording.view(schema::Recording::Frames));
}

RunInfo decode_run(const FlatMessage& in) {
  const int by = in.at_most(schema::Run::By, static_cast<int>(GroupBy::Host) + 1);
  return {.id = static_cast<std::uint64_t>(in.number(schema::Run::Id)),
          .host = in.text(schema::Run::Host),
          .version = in.text(schema::Run::Version),
          .monotonic_ns = in.at_most(schema::Run::Monotonic, kLatestNs),
          .unix_ns = in.at_most(schema::Run::Unix, 2 * kLatestNs),
          .by = by > 0 ? std::optional(static_cast<GroupBy>(by - 1)) : std::nullopt,
          .warmup = static_cast<std::uint64_t>(in.number(schema::Run::Warmup)),
          .is_system_wide = in.number(schema::Run::SystemWide) != 0};
}

class Decoder {
 public:
  Decoder(std::string_view content, const RunInfo& run, RunPlacement placement, Dictionary& dictionary)
      : in_(frame_of(content)), run_(run), placement_(placement), dictionary_(dictionary) {}

  DecodedFrame decode() {
    read_definitions();
    for (const std::string_view bytes : in_.texts(Frame::Types)) {
      out_.types.push_back(read_type(FlatMessage(bytes)));
    }
    out_.calls = read_calls(FlatMessage(in_.view(Frame::Calls)));
    read_gpu(ColumnReader(FlatMessage(in_.view(Frame::Gpu)), kGpuColumnsEnd));
    read_notes();
    read_checkpoint(FlatMessage(in_.view(Frame::Stretch)));
    return std::move(out_);
  }

 private:
  std::uint64_t global_id(std::int64_t id) const {
    return within(id, 1, kLargestId) | placement_.index << kIdBits;
  }
  std::int64_t time_at(const FlatMessage& in, std::uint32_t field) const {
    return in.at_most(field, kLatestNs) + placement_.shift_ns;
  }

  // Null for the id 0.
  template <typename Table>
  static typename Table::mapped_type look_up(const Table& table, std::int64_t id) {
    const auto found = table.find(id);
    require(id == 0 || found != table.end());
    return id != 0 ? found->second : nullptr;
  }

  void read_definitions() {
    for (const std::string_view bytes : in_.texts(Frame::Processes)) {
      const FlatMessage in(bytes);
      ProcessDefined process{global_id(in.number(schema::Process::Id)),
                             in.at_most(schema::Process::Pid, INT32_MAX),
                             in.text(schema::Process::Name),
                             {},
                             run_.host};
      const auto& labels = in.texts(schema::Process::Labels);
      for (std::size_t at = 0; at + 1 < labels.size(); at += 2) {
        process.labels.emplace(labels[at], labels[at + 1]);
      }
      processes_[in.number(schema::Process::Id)] = std::make_shared<ProcessDefined>(std::move(process));
    }
    for (const std::string_view bytes : in_.texts(Frame::Models)) {
      const FlatMessage in(bytes);
      const bool has_path = !in.texts(schema::Model::Path).empty();
      const ModelId id = in.at_most(schema::Model::Id, UINT32_MAX);
      models_[id] = &dictionary_.model(placement_.index + 1,
                                       {id, in.text(schema::Model::Runtime), in.text(schema::Model::Name),
                                        has_path ? std::optional(in.text(schema::Model::Path)) : std::nullopt,
                                        in.at_most(schema::Model::Source, ModelSource::Object)});
    }
    for (const std::string_view bytes : in_.texts(Frame::Names)) {
      const FlatMessage in(bytes);
      names_[in.number(schema::Name::Id)] = &dictionary_.name(in.text(schema::Name::Text));
    }
    for (const std::string_view bytes : in_.texts(Frame::Stacks)) {
      const FlatMessage in(bytes);
      const auto& frames = in.texts(schema::Stack::Frames);
      stacks_[in.number(schema::Stack::Id)] =
          &dictionary_.stack({0, {frames.begin(), frames.end()}, in.number(schema::Stack::Complete) != 0});
    }
  }

  Call read_type(const FlatMessage& in) const {
    using schema::CallType;
    Call call{.process = look_up(processes_, in.number(CallType::Process)),
              .model = look_up(models_, in.number(CallType::Model)),
              .stack = look_up(stacks_, in.number(CallType::Stack)),
              .outcome = in.at_most(CallType::Outcome, Outcome::Unknown),
              .timing = in.at_most(CallType::Timing, Timing::Submit)};
    SpanBegin& begin = call.begin;
    const auto read_name = [&](std::uint32_t field, NameId& id, const std::string*& text) {
      if (const NameDefined* name = look_up(names_, in.number(field))) {
        id = name->id;
        text = &name->text;
      }
    };
    read_name(CallType::Name, begin.name, call.name);
    read_name(CallType::Node, begin.node, call.node);
    read_name(CallType::Runtime, begin.runtime, call.runtime);
    begin.kind = in.at_most(CallType::Kind, SpanKind::Module);
    require(call.process && call.name != nullptr);
    require(call.is_detail() ? call.runtime != nullptr
                             : (call.model == nullptr) == (begin.kind == SpanKind::Custom));
    begin.process = call.process->id;
    begin.tid = in.at_most(CallType::Tid, INT32_MAX);
    begin.placement = in.at_most(CallType::Placement, Placement::Outside);
    if (const std::int64_t batch = in.at_most(CallType::Batch, kLargestSize + 1); batch > 0) {
      begin.batch = batch - 1;
    }
    if (const std::size_t rank = in.at_most<std::size_t>(CallType::Rank, UINT8_MAX); rank > 0) {
      begin.input_shape = in.numbers(CallType::Shape);
      require(begin.input_shape->size() == rank - 1);
    }
    return call;
  }

  std::vector<CallValues> read_calls(const FlatMessage& in) const {
    using schema::Calls;
    const ColumnReader columns(in, Calls::End);
    std::vector<CallValues> calls(columns.rows());
    std::int64_t id = 0;
    std::int64_t end_ns = 0;
    for (std::size_t row = 0; row < calls.size(); ++row) {
      const auto get = [&](std::uint8_t column, std::int64_t lowest, std::int64_t highest) {
        return columns.get(column, row, lowest, highest);
      };
      const auto relative = [&](std::uint8_t column) {
        const std::int64_t back = get(column, -kLargestId, kLargestId);
        return back != 0 ? global_id(id - back) : 0;
      };
      id += get(Calls::IdStep, -kLargestId, kLargestId);
      end_ns = within(end_ns + get(Calls::EndStep, -kLatestNs, kLatestNs), 0, kLatestNs);
      calls[row] = {.type = static_cast<std::size_t>(get(Calls::Type, 0, std::ssize(out_.types) - 1)),
                    .id = global_id(id),
                    .parent = relative(Calls::ParentBack),
                    .owner = relative(Calls::OwnerBack),
                    .end_ns = end_ns + placement_.shift_ns,
                    .duration_ns = get(Calls::Duration, -kLongestNs, kLongestNs),
                    .inner_ns = get(Calls::Inner, -kLongestNs, kLongestNs),
                    .engine_ns = get(Calls::Engine, 0, kLongestNs) - 1,
                    .circumstances = {get(Calls::Pause, 0, kLongestNs), get(Calls::Others, 0, kLargestSize),
                                      get(Calls::Early, 0, 1) != 0},
                    .tokens = {get(Calls::Prefill, 0, kLargestSize), get(Calls::Decode, 0, kLargestSize),
                               get(Calls::UnknownTokens, 0, kLargestSize)},
                    .is_thinned = get(Calls::Thinned, 0, 1) != 0,
                    .probes_ns = get(Calls::Probes, 0, kLongestNs)};
      if (const std::int64_t off_cpu_ns = get(Calls::OffCpu, 0, kLongestNs) - 1; off_cpu_ns >= 0) {
        calls[row].times = {calls[row].duration_ns - off_cpu_ns,    get(Calls::RunQueue, 0, off_cpu_ns),
                            get(Calls::Throttled, 0, off_cpu_ns),   get(Calls::Switches, 0, UINT32_MAX),
                            get(Calls::MajorFaults, 0, UINT32_MAX), get(Calls::MinorFaults, 0, UINT32_MAX)};
      }
      require(calls[row].owner == 0 || out_.types[calls[row].type].is_detail());
    }
    return calls;
  }

  void read_gpu(const ColumnReader& in) {
    using schema::Gpu;
    GpuActivity last;  // as it is in the file
    for (std::size_t row = 0; row < in.rows(); ++row) {
      last.inference = within(static_cast<std::int64_t>(last.inference) +
                                  in.get(Gpu::InferenceStep, row, -kLargestId, kLargestId),
                              0, kLargestId);
      for (std::size_t column = Gpu::FirstNumber; const auto& [member, is_step] : kGpuColumns) {
        last.*member = is_step
                           ? within(last.*member + in.get(column, row, -kLatestNs, kLatestNs), 0, kLatestNs)
                           : in.get(column, row, -1, schema::kLargestGpuNumber);
        ++column;
      }
      GpuActivity& out = out_.gpu.emplace_back(last);
      out.kind = in.at_most(Gpu::Kind, row, GpuKind::Inference);
      out.view = in.at_most(Gpu::View, row, GpuView::Calls);
      out.owner = in.at_most(Gpu::Owner, row, GpuOwner::LeftOut);
      out.request = in.at_most(Gpu::Request, row, GpuRequest::Free);
      out.direction = in.at_most(Gpu::Direction, row, CopyDirection::PeerToPeer);
      out.failed = in.at_most(Gpu::Failed, row, true);
      out.process = look_up(processes_, in.at_most(Gpu::Process, row, kLargestId));
      out.model = look_up(models_, in.at_most(Gpu::Model, row, kLargestId));
      out.name = look_up(names_, in.at_most(Gpu::Name, row, kLargestId));
      out.inference = last.inference != 0 ? global_id(static_cast<std::int64_t>(last.inference)) : 0;
      out.start_ns += placement_.shift_ns;
      require(out.process && out.duration_ns >= 0 && out.tid >= 0 && out.tid <= INT32_MAX);
      require(out.name != nullptr || (out.kind != GpuKind::Kernel && out.kind != GpuKind::Call));
      require(out.model != nullptr || out.kind != GpuKind::Inference);
    }
  }

  Generation read_generation(const FlatMessage& in) const {
    using Field = schema::Generation;
    Generation generation{look_up(processes_, in.number(Field::Process)),
                          look_up(models_, in.number(Field::Model)),
                          time_at(in, Field::End),
                          in.at_most(Field::PromptTokens, kLargestId),
                          in.at_most(Field::FirstToken, kLongestNs),
                          in.at_most(Field::LaterTokens, kLargestId),
                          in.at_most(Field::Later, kLongestNs)};
    require(generation.process && generation.model != nullptr);
    return generation;
  }

  void read_notes() {
    for (const std::string_view bytes : in_.texts(Frame::Losses)) {
      const FlatMessage in(bytes);
      out_.notes.emplace_back(Loss{in.at_most(schema::Loss::Cause, LossCause::GpuMalformed),
                                   in.at_most<std::uint64_t>(schema::Loss::Count, kLargestId)});
    }
    for (const std::string_view bytes : in_.texts(Frame::Gaps)) {
      const FlatMessage in(bytes);
      out_.notes.emplace_back(Gap{in.at_most(schema::Gap::Pid, INT32_MAX),
                                  in.at_most(schema::Gap::Reason, GapReason::JavaAgent),
                                  time_at(in, schema::Gap::Start), time_at(in, schema::Gap::End)});
    }
    for (const std::string_view bytes : in_.texts(Frame::Warnings)) {
      const FlatMessage in(bytes);
      out_.notes.emplace_back(Warning{in.text(schema::Warning::Code), in.text(schema::Warning::Message)});
    }
    for (const std::string_view what : in_.texts(Frame::Probed)) {
      out_.notes.emplace_back(Probing{dictionary_.name(std::string(what)).text});
    }
    for (const std::int64_t id : in_.numbers(Frame::Dropped)) {
      out_.notes.emplace_back(SpanDropped{global_id(id)});
    }
    for (const std::string_view bytes : in_.texts(Frame::Generations)) {
      out_.notes.emplace_back(read_generation(FlatMessage(bytes)));
    }
    for (const std::string_view bytes : in_.texts(Frame::Overheads)) {
      const FlatMessage in(bytes);
      out_.notes.emplace_back(Overhead{in.at_most(schema::Overhead::Hits, kLargestId),
                                       in.at_most(schema::Overhead::Cost, kLongestNs),
                                       in.at_most(schema::Overhead::Traced, kLongestNs)});
    }
    for (const std::int64_t id : in_.numbers(Frame::Ended)) {
      out_.notes.emplace_back(ProcessEnded{global_id(id)});
    }
  }

  void read_checkpoint(const FlatMessage& in) {
    out_.checkpoint = {.kind = in.at_most(schema::Stretch::Kind, CheckpointKind::Final),
                       .from_ns = time_at(in, schema::Stretch::From),
                       .to_ns = time_at(in, schema::Stretch::To),
                       .observed = in.number(schema::Stretch::Observed) != 0,
                       .doubtful_calls = in.at_most<std::uint64_t>(schema::Stretch::Doubtful, kLargestId)};
    require(out_.checkpoint.from_ns <= out_.checkpoint.to_ns);
    for (const CallValues& values : read_calls(FlatMessage(in_.view(Frame::InFlight)))) {
      out_.checkpoint.in_flight.push_back(out_.call(values));
    }
  }

  FlatMessage in_;
  const RunInfo& run_;
  RunPlacement placement_;
  Dictionary& dictionary_;
  std::unordered_map<std::int64_t, std::shared_ptr<const ProcessDefined>> processes_;
  std::unordered_map<std::int64_t, const ModelDefined*> models_;
  std::unordered_map<std::int64_t, const NameDefined*> names_;
  std::unordered_map<std::int64_t, const StackDefined*> stacks_;
  DecodedFrame out_;
};

}  // namespace

std::optional<FrameHeader> decode_header(std::string_view content) {
  try {
    const FlatMessage in = frame_of(content);
    require(in.view(Frame::Magic) == schema::kMagic && in.number(Frame::Version) > 0);
    FrameHeader header{.format_version = static_cast<std::uint64_t>(in.number(Frame::Version))};
    if (header.format_version <= schema::kVersion) {
      header.run = decode_run(FlatMessage(in.view(Frame::Run)));
      header.number = in.at_most(Frame::Number, kLargestId);
    }
    return header;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

std::optional<DecodedFrame> decode_frame(std::string_view content, const RunInfo& run, RunPlacement placement,
                                         Dictionary& dictionary) {
  try {
    return Decoder(content, run, placement, dictionary).decode();
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

const Call& DecodedFrame::call(const CallValues& values) {
  Call& call = types[values.type];
  call.begin.id = values.id;
  call.begin.parent = values.parent;
  call.begin.time_ns = values.end_ns - values.duration_ns;
  call.owner = values.owner;
  call.times = values.times;
  call.circumstances = values.circumstances;
  call.tokens = values.tokens;
  call.is_thinned = values.is_thinned;
  call.probes_ns = values.probes_ns;
  call.duration_ns = values.duration_ns;
  call.self_ns = values.duration_ns - values.inner_ns;
  call.engine_ns = values.engine_ns >= 0 ? std::optional(values.engine_ns) : std::nullopt;
  return call;
}

}  // namespace infertrace
