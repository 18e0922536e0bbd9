#include "sinks/perfetto/packets.h"

#include "base/text.h"

namespace infertrace {
namespace {

// The field numbers of Perfetto's protos.
struct Trace {
  enum : std::uint8_t { Packet = 1 };
};
struct Packet {
  enum : std::uint8_t {
    Clocks = 6,
    Timestamp = 8,
    Sequence = 10,
    Event = 11,
    Flags = 13,
    ClockId = 58,
    Defaults = 59,
    Track = 60
  };
};
struct Clocks {
  enum : std::uint8_t { Clock = 1, Primary = 2 };
};
struct Clock {
  enum : std::uint8_t { Id = 1, Timestamp = 2 };
};
struct Track {
  enum : std::uint8_t { Id = 1, Name = 2, Process = 3, Thread = 4, Parent = 5, Counter = 8 };
};
struct Task {
  enum : std::uint8_t { Pid = 1, Tid = 2, ProcessName = 6 };
};
struct TrackEvent {
  enum : std::uint8_t { Argument = 4, Type = 9, Track = 11, Category = 22, Name = 23, Value = 44, Flow = 47 };
};
struct Argument {
  enum : std::uint8_t { Number = 4, Text = 6, Name = 10 };
};

enum ClockId : std::uint8_t { Realtime = 1, Monotonic = 3, Boottime = 6 };
enum EventType : std::uint8_t { SliceBegin = 1, SliceEnd, Instant, CounterValue };
enum SequenceFlag : std::uint8_t { StateCleared = 1, NeedsState };

ProtoWriter named_event(const std::string& name, const Arguments& arguments) {
  ProtoWriter event;
  event.text(TrackEvent::Name, printable(name));
  for (const auto& [key, value] : arguments) {
    ProtoWriter argument;
    argument.text(Argument::Name, key);
    const auto* text = std::get_if<std::string>(&value);
    event.message(TrackEvent::Argument,
                  text != nullptr ? argument.text(Argument::Text, printable(*text))
                                  : argument.number(Argument::Number, std::get<std::int64_t>(value)));
  }
  return event;
}

ProtoWriter named_track(TrackId parent, const std::string& name) {
  ProtoWriter descriptor;
  descriptor.text(Track::Name, printable(name));
  return parent != 0 ? descriptor.number(Track::Parent, parent) : descriptor;
}

}  // namespace

void PerfettoPackets::add(ProtoWriter packet) {
  trace_.message(Trace::Packet, packet.number(Packet::Sequence, 1));
}

void PerfettoPackets::set_clocks(std::int64_t monotonic_ns, std::int64_t unix_ns) {
  ProtoWriter clocks;
  for (const ClockId id : {Realtime, Monotonic, Boottime}) {
    clocks.message(Clocks::Clock, ProtoWriter()
                                      .number(Clock::Id, id)
                                      .number(Clock::Timestamp, id == Realtime ? unix_ns : monotonic_ns));
  }
  add(ProtoWriter().message(Packet::Clocks, clocks.number(Clocks::Primary, Monotonic)));
  add(ProtoWriter()
          .number(Packet::Flags, StateCleared)
          .message(Packet::Defaults, ProtoWriter().number(Packet::ClockId, Monotonic)));
}

TrackId PerfettoPackets::describe(ProtoWriter descriptor) {
  add(ProtoWriter().message(Packet::Track, descriptor.number(Track::Id, ++last_track_)));
  return last_track_;
}

TrackId PerfettoPackets::process_track(std::int32_t pid, const std::string& name) {
  return describe(ProtoWriter().message(
      Track::Process, ProtoWriter().number(Task::Pid, pid).text(Task::ProcessName, printable(name))));
}

TrackId PerfettoPackets::thread_track(std::int32_t pid, std::int32_t tid) {
  return describe(
      ProtoWriter().message(Track::Thread, ProtoWriter().number(Task::Pid, pid).number(Task::Tid, tid)));
}

TrackId PerfettoPackets::track(TrackId parent, const std::string& name) {
  return describe(named_track(parent, name));
}

TrackId PerfettoPackets::counter_track(TrackId parent, const std::string& name) {
  return describe(named_track(parent, name).message(Track::Counter, {}));
}

void PerfettoPackets::add_event(TrackId track, std::int64_t time_ns, int type, ProtoWriter event) {
  add(ProtoWriter()
          .number(Packet::Timestamp, time_ns)
          .number(Packet::Flags, NeedsState)
          .message(Packet::Event, event.number(TrackEvent::Type, type).number(TrackEvent::Track, track)));
}

void PerfettoPackets::slice(TrackId track, std::int64_t start_ns, std::int64_t end_ns,
                            const std::string& name, std::string_view category, const Arguments& arguments,
                            std::uint64_t flow) {
  ProtoWriter event = named_event(name, arguments).text(TrackEvent::Category, category);
  add_event(track, start_ns, SliceBegin, flow != 0 ? event.fixed(TrackEvent::Flow, flow) : event);
  add_event(track, end_ns, SliceEnd, {});
}

void PerfettoPackets::instant(TrackId track, std::int64_t time_ns, const std::string& name,
                              const Arguments& arguments) {
  add_event(track, time_ns, Instant, named_event(name, arguments));
}

void PerfettoPackets::counter(TrackId track, std::int64_t time_ns, double value) {
  add_event(track, time_ns, CounterValue, ProtoWriter().real(TrackEvent::Value, value));
}

}  // namespace infertrace
