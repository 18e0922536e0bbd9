// Names the callers that BPF found in one process: native frames from ELF, and JIT frames from its perf map.
#pragma once

#include <optional>
#include <unordered_map>

#include "capture/jit_names.h"
#include "capture/process_scope.h"
#include "symbols/function_names.h"
#include "symbols/process_maps.h"

namespace infertrace {

class StackNamer {
 public:
  StackNamer(pid_t pid, ProcessScope& scope, FunctionNames& functions)
      : pid_(pid), scope_(scope), functions_(functions), jit_(pid, scope.sink()) {}

  // Returns 0 for a record without callers.
  StackId name(const Record& record);
  // The process has loaded or unloaded a library.
  void forget() { expires_ns_ = 0; }

 private:
  enum class Place : std::uint8_t { NotCode, Native, ThreadStart, Jit };
  struct Named {
    Place place = Place::NotCode;
    std::string name;
  };

  Named look_up(std::uint64_t address, std::int64_t seen_ns);
  const Mapping* find_code(std::uint64_t address, std::int64_t seen_ns);
  Named name_native(const Mapping& mapping, std::uint64_t address);
  void warn_cut_short(bool is_jvm);

  pid_t pid_;
  ProcessScope& scope_;
  FunctionNames& functions_;
  JitNames jit_;
  std::vector<Mapping> mappings_;
  Snapshot mappings_snapshot_;
  bool is_jvm_ = false;
  std::unordered_map<std::uint64_t, Named> known_;
  std::int64_t expires_ns_ = 0;
  bool warned_ = false;
};

}  // namespace infertrace
