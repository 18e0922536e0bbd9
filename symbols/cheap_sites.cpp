#include "symbols/cheap_sites.h"

#include <fmt/core.h>

#include <algorithm>

namespace infertrace {
namespace {

// No more than this is left out of a call's time.
constexpr std::size_t kMaxPrologue = 12;
constexpr std::size_t kMaxEpilogue = 24;
// A call may pass every one of these jumps and take none, and more would cost as much as a step does.
constexpr std::size_t kMaxPassedJumps = 3;
// Each may go through all the code.
constexpr std::size_t kMaxLoopSearches = 64;

bool is_indirect(const Instruction& each) {
  return each.flow == Flow::IndirectJump || each.flow == Flow::SwitchJump;
}

bool is_direct_jump(const Instruction& each) {
  return each.target && each.flow != Flow::Call;
}

bool falls_through(const Instruction& each) {
  return each.flow == Flow::Next || each.flow == Flow::Call || each.flow == Flow::ConditionalJump;
}

std::optional<Effect> effect_between(const Binary& binary, std::uint64_t start, std::uint64_t end) {
  const auto bytes = start < end ? binary.elf().read({start, end}) : std::vector<std::uint8_t>();
  return bytes ? binary.isa().summarize({start, *bytes}) : std::nullopt;
}

}  // namespace

Result<Site> site_of(const Binary& binary, const Instruction& instruction) {
  const auto offset =
      binary.elf().code_offset({instruction.address, instruction.address + instruction.length});
  if (!instruction.probeable || !offset) {
    return fail(
        fmt::format("the instruction at {:#x} is not known to be safe to probe", instruction.address));
  }
  return Site{.file = binary.id(),
              .address = instruction.address,
              .offset = *offset,
              .emulated = instruction.emulated};
}

// A push is a prologue's, which nothing jumps back into. Before any other, every jump must be known not to.
std::optional<Site> slide_entry(const Binary& binary, std::span<const Instruction> function) {
  const auto prologue = function.first(std::min(function.size(), kMaxPrologue));
  const auto chosen = std::ranges::find_if(
      prologue, [](const Instruction& each) { return each.emulated || each.flow != Flow::Next; });
  if (chosen == prologue.end() || !chosen->emulated) {
    return std::nullopt;
  }
  const AddressRange whole{function.front().address, function.back().address + 1};
  const bool may_be_entered_twice = std::ranges::any_of(function, [&](const Instruction& each) {
    const bool lands_before =
        is_direct_jump(each) && *each.target > whole.start && *each.target <= chosen->address;
    return lands_before || (chosen->flow != Flow::Next &&
                            (is_indirect(each) || (is_direct_jump(each) && !whole.contains(*each.target))));
  });
  const auto effect = effect_between(binary, whole.start, chosen->address);
  const auto at_start = effect_between(binary, whole.start, whole.start);
  auto site = site_of(binary, *chosen);
  if (may_be_entered_twice || !site || !effect || !effect->keeps_arguments || effect->writes_elsewhere ||
      effect->stack_pointer.base != at_start->stack_pointer.base ||
      effect->stack_pointer.offset == INT32_MIN) {
    return std::nullopt;
  }
  site->stack_correction = -effect->stack_pointer.offset;
  return *site;
}

void Body::add(const std::vector<Instruction>& range) {
  starts_.insert(range.front().address);
  code_.insert(std::ranges::lower_bound(code_, range.front().address, {}, &Instruction::address),
               range.begin(), range.end());
}

std::optional<std::size_t> Body::index_of(std::uint64_t address) const {
  const auto found = std::ranges::lower_bound(code_, address, {}, &Instruction::address);
  return found != code_.end() && found->address == address ? std::optional(found - code_.begin())
                                                           : std::nullopt;
}

bool Body::follows(std::size_t index) const {
  return index > 0 && index < code_.size() &&
         code_[index - 1].address + code_[index - 1].length == code_[index].address;
}

// No compiler jumps past this check, and its other way ends the process.
bool Body::checks_canary(std::size_t index) const {
  constexpr std::uint8_t kEqual = 4;
  constexpr std::size_t kReach = 3;
  const auto condition = code_[index].jump.condition;
  for (std::size_t at = index; condition && (*condition & ~1U) == kEqual && index - at < kReach &&
                               follows(at) && code_[at - 1].flow == Flow::Next;
       --at) {
    if (code_[at - 1].reads_canary) {
      return true;
    }
  }
  return false;
}

// A probe there would fire on every round.
bool Body::may_be_in_loop(std::size_t index) {
  if (++loop_searches_ > kMaxLoopSearches) {
    return true;
  }
  std::vector<bool> is_seen(code_.size());
  for (std::vector<std::size_t> waiting = {index}; !waiting.empty();) {
    const Instruction& each = code_[waiting.back()];
    const std::optional<std::size_t> after =
        falls_through(each) && follows(waiting.back() + 1) ? std::optional(waiting.back() + 1) : std::nullopt;
    waiting.pop_back();
    for (const auto next : {after, is_direct_jump(each) ? index_of(*each.target) : std::nullopt}) {
      if (next && !is_seen[*next]) {
        is_seen[*next] = true;
        waiting.push_back(*next);
      }
    }
  }
  return is_seen[index];
}

// Empty unless a jump that can be probed lies on every way. A table of jumps could lead anywhere.
std::optional<std::vector<Body::Way>> Body::ways_into(std::size_t exit) const {
  std::vector<Way> ways;
  for (std::size_t at = exit; exit - at < kMaxEpilogue && !starts_.contains(code_[at].address) && follows(at);
       --at) {
    for (auto [each, end] = jumps_to_.equal_range(code_[at].address); each != end; ++each) {
      ways.push_back({each->second, true, at});
    }
    const Instruction& before = code_[at - 1];
    if (before.flow == Flow::Call) {
      break;
    }
    if (before.flow == Flow::ConditionalJump) {
      ways.push_back({at - 1, false, at});
    }
    if (before.flow != Flow::Next) {
      const bool is_guarded =
          std::ranges::all_of(ways, [this](const Way& way) { return checks_canary(way.jump); });
      return !ways.empty() && (is_guarded || !has_indirect_jumps_) ? std::optional(ways) : std::nullopt;
    }
  }
  return std::nullopt;
}

std::optional<EarlyExit> Body::early_exit(const Way& way, std::size_t exit) {
  const Instruction& jump = code_[way.jump];
  const auto site = site_of(binary_, jump);
  const auto effect = effect_between(binary_, code_[way.landing].address, code_[exit].address);
  if (!site || !jump.emulated || !effect ||
      (jump.jump.condition && !checks_canary(way.jump) && may_be_in_loop(way.jump))) {
    return std::nullopt;
  }
  return EarlyExit{*site, jump.jump.condition, way.when_taken, effect->stack_pointer,
                   effect->writes_elsewhere ? Derived() : effect->result};
}

void Body::move_exits(Exits& exits, const Site& entry, bool needs_result) {
  for (std::size_t index = 0; index < code_.size(); ++index) {
    has_indirect_jumps_ |= is_indirect(code_[index]);
    if (is_direct_jump(code_[index])) {
      jumps_to_.emplace(*code_[index].target, index);
    }
  }
  std::size_t passed_jumps = 0;
  const auto try_to_move = [&](const Site& site) {
    const auto exit = site.file == binary_.id() && !site.emulated ? index_of(site.address) : std::nullopt;
    const auto ways = exit ? ways_into(*exit) : std::nullopt;
    const std::size_t passed =
        ways ? std::ranges::count_if(*ways,
                                     [this](const Way& way) {
                                       return code_[way.jump].jump.condition && !checks_canary(way.jump);
                                     })
             : 0;
    if (!ways || passed_jumps + passed > kMaxPassedJumps) {
      return false;
    }
    std::vector<EarlyExit> moved;
    for (const Way& way : *ways) {
      const auto early = early_exit(way, *exit);
      // At the entry itself it would leave nothing to time.
      if (!early || (early->site.file == entry.file && early->site.address == entry.address) ||
          (needs_result && !early->result.is_known)) {
        return false;
      }
      moved.push_back(*early);
    }
    passed_jumps += passed;
    exits.early.insert(exits.early.end(), moved.begin(), moved.end());
    return true;
  };
  exits.early_returns += std::erase_if(exits.returns, try_to_move);
}

}  // namespace infertrace
