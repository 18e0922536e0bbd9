// Gathers the calls and notes of one frame of a recording.
#pragma once

#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "analysis/call_sink.h"
#include "base/proto_writer.h"
#include "recording/schema.h"

namespace infertrace {

class FrameEncoder {
 public:
  void add(const Call& call) { add_to(calls_, call); }
  void add(const Note& note);
  // The fields that the notes so far have made, other than losses.
  const std::string& notes() const { return fields_.bytes(); }

  // A Frame message. The encoder is spent afterwards.
  std::string finish(const RunInfo& run, std::uint64_t number, const Checkpoint& checkpoint);

 private:
  struct Columns {
    std::array<std::string, schema::Calls::End> packed;
    std::int64_t last_id = 0;
    std::int64_t last_end_ns = 0;

    ProtoWriter encode() const;
  };

  void add_to(Columns& columns, const Call& call);
  std::size_t type_of(const Call& call);
  void define_all_of(const Call& call);
  bool is_new(std::uint8_t field, std::uint64_t id) { return id != 0 && defined_.emplace(field, id).second; }

  ProtoWriter fields_;
  Columns calls_;
  std::unordered_map<std::string, std::size_t> types_;  // by the bytes of their numbers
  std::vector<std::int64_t> numbers_;
  std::set<std::pair<std::uint8_t, std::uint64_t>> defined_;
  std::map<LossCause, std::uint64_t> losses_;
};

}  // namespace infertrace
