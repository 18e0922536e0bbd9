// The field numbers of itrace.proto, whose enums number their values as those of model/event.h do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace infertrace::schema {

constexpr std::string_view kMagic = "infertrace recording";
constexpr std::uint32_t kVersion = 1;

// What a reader accepts, and so what a writer keeps to.
constexpr std::size_t kMaxFrameBytes = 64U << 20;
constexpr std::int64_t kLargestGpuNumber = 1LL << 52;

struct Recording {
  enum : std::uint8_t { Frames = 1 };
};
struct Frame {
  enum : std::uint8_t {
    Magic = 1,
    Version,
    Run,
    Number,
    Processes,
    Models,
    Names,
    Stacks,
    Types,
    Calls,
    InFlight,
    Losses,
    Gaps,
    Warnings,
    Probed,
    Dropped,
    Stretch,
    Gpu,
    Ended,
    Generations,
    Overheads
  };
};
struct Run {
  enum : std::uint8_t { Id = 1, Host, Version, Monotonic, Unix, By, Warmup, SystemWide };
};
struct Stretch {
  enum : std::uint8_t { Kind = 1, From, To, Observed, Doubtful };
};
struct Process {
  enum : std::uint8_t { Id = 1, Pid, Name, Labels };
};
struct Model {
  enum : std::uint8_t { Id = 1, Runtime, Name, Path, Source };
};
struct Name {
  enum : std::uint8_t { Id = 1, Text };
};
struct Stack {
  enum : std::uint8_t { Id = 1, Frames, Complete };
};
struct CallType {
  enum : std::uint8_t {
    Kind = 1,
    Process,
    Tid,
    Name,
    Model,
    Stack,
    Node,
    Runtime,
    Outcome,
    Timing,
    Placement,
    Batch,
    Rank,
    Shape
  };
};
struct Calls {
  enum : std::uint8_t {
    Type = 1,
    IdStep,
    EndStep,
    Duration,
    ParentBack,
    OwnerBack,
    Inner,
    Engine,
    OffCpu,
    RunQueue,
    Throttled,
    Switches,
    MajorFaults,
    MinorFaults,
    Pause,
    Others,
    Early,
    Prefill,
    Decode,
    UnknownTokens,
    Thinned,
    Probes,
    End
  };
};
// The further columns are those of gpu_columns.h.
struct Gpu {
  enum : std::uint8_t {
    Kind = 1,
    View,
    Owner,
    Request,
    Direction,
    Failed,
    Process,
    Model,
    Name,
    InferenceStep,
    FirstNumber
  };
};

struct Generation {
  enum : std::uint8_t { Process = 1, Model, End, PromptTokens, FirstToken, LaterTokens, Later };
};
struct Overhead {
  enum : std::uint8_t { Hits = 1, Cost, Traced };
};
struct Loss {
  enum : std::uint8_t { Cause = 1, Count };
};
struct Gap {
  enum : std::uint8_t { Pid = 1, Reason, Start, End };
};
struct Warning {
  enum : std::uint8_t { Code = 1, Message };
};

}  // namespace infertrace::schema
