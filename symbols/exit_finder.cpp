#include "symbols/exit_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "symbols/cheap_sites.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxRanges = 64;

// Probing the returns of these would slow the whole process, so a tail call to one ends the measurement.
bool is_called_everywhere(std::string_view name) {
  constexpr std::array<std::string_view, 8> kNames = {
      "free",          "malloc",     "calloc", "realloc", "pthread_mutex_lock", "pthread_mutex_unlock",
      "PyObject_Free", "_Py_Dealloc"};
  constexpr std::array<std::string_view, 4> kNewAndDelete = {"_Znw", "_Zna", "_Zdl", "_Zda"};
  return std::ranges::find(kNames, name) != kNames.end() ||
         std::ranges::find(kNewAndDelete, name.substr(0, 4)) != kNewAndDelete.end();
}

class Walker {
 public:
  Walker(AddressSpace& space, AddressRange function, const Site& entry)
      : space_(space), entry_(entry), before_entry_{function.start, entry.address + 1} {}

  Result<> walk(Binary& binary, AddressRange range) {
    const CodeAddress start{binary.id(), range.start};
    if (const auto known = walked_.find(start); known != walked_.end()) {
      return known->second;
    }
    if (walked_.size() >= kMaxRanges) {
      return fail("it continues into too many other functions");
    }
    if (range.size() > kMaxFunctionBytes - walked_bytes_) {
      return fail(fmt::format("its code is longer than {} MB", kMaxFunctionBytes >> 20));
    }
    walked_bytes_ += range.size();
    // A cycle of jumps finds this range already in hand.
    walked_.emplace(start, Result<>());
    return walked_[start] = walk_instructions(binary, range);
  }

  // Code that is known only in part may have jumps that are not.
  Exits take_exits(SiteChoice choice) {
    const bool is_whole =
        std::ranges::all_of(walked_, [](const auto& each) { return each.second.has_value(); });
    for (auto& [file, body] : bodies_) {
      if (choice.cheap && is_whole) {
        body.move_exits(exits_, entry_, choice.needs_result);
      }
    }
    return std::move(exits_);
  }

 private:
  Result<> walk_instructions(Binary& binary, AddressRange range) {
    const std::vector<Instruction> instructions = TRY(binary.decode(range));
    bodies_.try_emplace(binary.id(), binary).first->second.add(instructions);
    for (const Instruction& instruction : instructions) {
      if (instruction.flow == Flow::Return) {
        exits_.returns.push_back(TRY(site_of(binary, instruction)));
      } else if (instruction.flow == Flow::IndirectJump) {
        TRY(indirect_jump(binary, range, instruction));
      } else if (instruction.flow != Flow::Call && instruction.target) {
        TRY(direct_jump(binary, range, instruction, *instruction.target));
      }
    }
    return {};
  }

  Result<> direct_jump(Binary& binary, AddressRange range, const Instruction& jump, std::uint64_t target) {
    if (binary.id() == entry_.file && before_entry_.contains(target)) {
      exits_.loops_to_entry = true;
    }
    if (range.contains(target)) {
      return {};
    }
    exits_.tail_targets.insert({binary.id(), target});
    const auto import = binary.stub_target(target);
    Result<> followed = import ? follow_import(*import) : follow(binary, target);
    // With the stack in use this leads to a cold part, whose returns cannot be done without.
    if (followed || binary.frames().stack_in_use(jump.address)) {
      return followed;
    }
    return depart(binary, range, jump);
  }

  Result<> indirect_jump(Binary& binary, AddressRange range, const Instruction& jump) {
    if (binary.frames().stack_in_use(jump.address)) {
      return {};
    }
    const auto import = jump.reference ? binary.relocations().import_at(*jump.reference) : std::nullopt;
    if (import && follow_import(*import)) {
      return {};
    }
    return depart(binary, range, jump);
  }

  Result<> follow(Binary& binary, std::uint64_t target) {
    const auto range = binary.range_at(target);
    if (!range) {
      return fail(fmt::format("it jumps to {:#x}, where the bounds of the code are unknown", target));
    }
    return walk(binary, *range);
  }

  Result<> follow_import(std::string_view name) {
    if (is_called_everywhere(name) || space_.exports(name).empty()) {
      return fail(fmt::format("it jumps to {}, which cannot be followed", name));
    }
    for (const Definition& callee : space_.exports(name)) {
      const AddressRange range = TRY(callee.binary->function_of(*callee.symbol));
      if (callee.binary->id() == entry_.file && before_entry_.contains(range.start)) {
        exits_.loops_to_entry = true;
      }
      exits_.tail_targets.insert({callee.binary->id(), range.start});
      TRY(walk(*callee.binary, range));
    }
    return {};
  }

  Result<> depart(const Binary& binary, AddressRange range, const Instruction& jump) {
    if (jump.flow == Flow::ConditionalJump && !jump.jump.condition) {
      return fail(fmt::format("the conditional jump at {:#x} leads to unknown code", jump.address));
    }
    exits_.departures.push_back({TRY(site_of(binary, jump)), jump.jump, range});
    return {};
  }

  AddressSpace& space_;
  Site entry_;
  AddressRange before_entry_;
  std::map<CodeAddress, Result<>> walked_;
  std::uint64_t walked_bytes_ = 0;
  std::map<FileId, Body> bodies_;
  Exits exits_;
};

}  // namespace

Result<Site> find_entry(Binary& binary, AddressRange function, SiteChoice choice) {
  const std::vector<Instruction> instructions = TRY(binary.decode(function));
  if (const auto cheaper = choice.cheap ? slide_entry(binary, instructions) : std::nullopt) {
    return *cheaper;
  }
  const auto first = std::ranges::find_if(instructions, [](const Instruction& each) {
    return each.probeable || each.flow != Flow::Next || !each.keeps_arguments;
  });
  return site_of(binary, first != instructions.end() ? *first : instructions.front());
}

Result<Exits> find_exits(AddressSpace& space, Binary& binary, AddressRange function, const Site& entry,
                         SiteChoice choice) {
  Walker walker(space, function, entry);
  TRY(walker.walk(binary, function));
  return walker.take_exits(choice);
}

}  // namespace infertrace
