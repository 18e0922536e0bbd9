// Gathers the calls and notes of one frame of a recording.
#pragma once

#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "analysis/call_sink.h"
#include "base/proto_writer.h"
#include "recording/gpu_columns.h"

namespace infertrace {

class FrameEncoder {
 public:
  void add(const Call& call) { add_to(calls_, call); }
  void add(const GpuActivity& activity);
  void add(const Note& note);
  // The fields that the notes so far have made, other than losses.
  const std::string& notes() const { return fields_.bytes(); }

  // A Frame message. The encoder is spent afterwards.
  std::string finish(const RunInfo& run, std::uint64_t number, const Checkpoint& checkpoint);

 private:
  class Columns {
   public:
    void put(std::size_t column, auto value) { append(column, static_cast<std::int64_t>(value)); }
    // Puts the change from the last value.
    void step(std::size_t column, std::int64_t value) {
      append(column, value - std::exchange(last_.at(column), value));
    }
    ProtoWriter encode() const;

   private:
    void append(std::size_t column, std::int64_t value);

    std::array<std::string, kGpuColumnsEnd> packed_;
    std::array<std::int64_t, kGpuColumnsEnd> last_{};
  };

  void add_to(Columns& columns, const Call& call);
  std::size_t type_of(const Call& call);
  void define_all_of(const Call& call);
  void define(const ProcessDefined& process, const ModelDefined* model);
  void define(NameId id, const std::string* text);
  bool is_new(std::uint8_t field, std::uint64_t id) { return id != 0 && defined_.emplace(field, id).second; }

  ProtoWriter fields_;
  Columns calls_;
  Columns gpu_;
  std::unordered_map<std::string, std::size_t> types_;  // by the bytes of their numbers
  std::vector<std::int64_t> numbers_;
  std::set<std::pair<std::uint8_t, std::uint64_t>> defined_;
  std::map<LossCause, std::uint64_t> losses_;
};

}  // namespace infertrace
