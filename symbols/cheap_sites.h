// Moves probes onto instructions that the kernel emulates, where the code shows that to come to the same.
#pragma once

#include <span>

#include "symbols/binary.h"
#include "symbols/plan.h"

namespace infertrace {

// Fails for an instruction that is not safe to probe.
Result<Site> site_of(const Binary& binary, const Instruction& instruction);

// A later instruction that every call passes once, with its arguments intact.
std::optional<Site> slide_entry(const Binary& binary, std::span<const Instruction> function);

// All the code in one file that a call can run without calling: the function, its cold parts and its tail
// callees.
class Body {
 public:
  explicit Body(const Binary& binary) : binary_(binary) {}
  void add(const std::vector<Instruction>& range);

  // Puts the jumps that lead into each of this file's returns in its place, where that is safe and cheaper.
  void move_exits(Exits& exits, const Site& entry, bool needs_result);

 private:
  struct Way {
    std::size_t jump = 0;
    bool when_taken = true;
    std::size_t landing = 0;
  };

  std::optional<std::size_t> index_of(std::uint64_t address) const;
  bool follows(std::size_t index) const;
  bool checks_canary(std::size_t index) const;
  bool may_be_in_loop(std::size_t index);
  std::optional<std::vector<Way>> ways_into(std::size_t exit) const;
  std::optional<EarlyExit> early_exit(const Way& way, std::size_t exit);

  const Binary& binary_;
  std::vector<Instruction> code_;  // by address
  std::multimap<std::uint64_t, std::size_t> jumps_to_;
  std::set<std::uint64_t> starts_;  // of the ranges
  bool has_indirect_jumps_ = false;
  std::size_t loop_searches_ = 0;
};

}  // namespace infertrace
