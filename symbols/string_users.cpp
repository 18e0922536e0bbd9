#include "symbols/string_users.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <functional>

namespace infertrace {
namespace {

// Sections are read in pieces that overlap by more than any instruction or catalog string is long.
constexpr std::uint64_t kPieceBytes = 1U << 20;
constexpr std::uint64_t kOverlapBytes = 4096;

void for_each_piece(const ElfFile& elf, std::uint64_t flags, const std::function<void(Code)>& visit) {
  for (const Section& section : elf.sections()) {
    const bool wanted = (section.flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == flags;
    if (!wanted || section.type != SHT_PROGBITS || section.name.starts_with(".eh_frame") ||
        section.name == ".gcc_except_table") {
      continue;
    }
    for (std::uint64_t at = section.range.start; at < section.range.end; at += kPieceBytes) {
      const auto bytes = elf.read({at, std::min(section.range.end, at + kPieceBytes + kOverlapBytes)});
      if (!bytes) {
        break;
      }
      visit({at, *bytes});
    }
  }
}

// Linkers store a string as the tail of a longer one where they can, so only the end is anchored.
std::map<std::uint64_t, const std::string*> find_strings(const ElfFile& elf,
                                                         const std::set<std::string>& strings) {
  std::map<std::uint64_t, const std::string*> found;
  for_each_piece(elf, SHF_ALLOC, [&](Code piece) {
    const std::uint8_t* end = piece.bytes.data() + piece.bytes.size();
    for (const std::string& text : strings) {
      const std::uint8_t* from = piece.bytes.data();
      while (const void* hit = ::memmem(from, end - from, text.c_str(), text.size() + 1)) {
        from = static_cast<const std::uint8_t*>(hit);
        found.emplace(piece.address + (from - piece.bytes.data()), &text);
        ++from;
      }
    }
  });
  return found;
}

// The range around the candidate, if decoding it shows a real instruction with that target.
std::optional<AddressRange> confirm(Binary& binary, const Candidate& candidate) {
  const auto range = binary.range_at(candidate.address);
  const auto instructions = binary.decode(range.value_or(AddressRange{}));
  if (!instructions) {
    return std::nullopt;
  }
  const bool real = std::ranges::any_of(*instructions, [&](const Instruction& each) {
    return each.reference == candidate.target || (each.target == candidate.target && each.flow != Flow::Call);
  });
  return real ? range : std::nullopt;
}

// Maps each cold part to the functions that jump into it.
std::map<AddressRange, std::set<AddressRange>> find_parents(Binary& binary,
                                                            const std::set<AddressRange>& parts) {
  std::map<AddressRange, std::set<AddressRange>> parents;
  if (parts.empty()) {
    return parents;
  }
  const AddressRange span{parts.begin()->start, parts.rbegin()->end};
  for_each_piece(binary.elf(), SHF_ALLOC | SHF_EXECINSTR, [&](Code piece) {
    for (const Candidate& jump : binary.isa().scan_jumps(piece, span)) {
      const auto part =
          std::ranges::find_if(parts, [&](AddressRange each) { return each.contains(jump.target); });
      if (part == parts.end() || part->contains(jump.address)) {
        continue;
      }
      const auto known = [&](AddressRange each) { return each.contains(jump.address); };
      if (std::ranges::none_of(parents[*part], known)) {
        if (const auto parent = confirm(binary, jump)) {
          parents[*part].insert(*parent);
        }
      }
    }
  });
  return parents;
}

}  // namespace

StringUsers find_string_users(Binary& binary, const std::set<std::string>& strings) {
  StringUsers users;
  const auto places = find_strings(binary.elf(), strings);
  if (places.empty()) {
    return users;
  }
  const AddressRange span{places.begin()->first, places.rbegin()->first + 1};
  std::set<AddressRange> cold_parts;
  for_each_piece(binary.elf(), SHF_ALLOC | SHF_EXECINSTR, [&](Code piece) {
    for (const Candidate& use : binary.isa().scan_references(piece, span)) {
      const auto place = places.find(use.target);
      const auto range = place == places.end() ? std::nullopt : confirm(binary, use);
      if (!range) {
        continue;
      }
      users[*place->second].insert(*range);
      if (binary.frames().stack_in_use(range->start)) {
        cold_parts.insert(*range);
      }
    }
  });
  auto parents = find_parents(binary, cold_parts);
  for (auto& [text, ranges] : users) {
    for (const AddressRange& part : cold_parts) {
      if (ranges.erase(part) > 0) {
        ranges.insert(parents[part].begin(), parents[part].end());
      }
    }
  }
  return users;
}

}  // namespace infertrace
