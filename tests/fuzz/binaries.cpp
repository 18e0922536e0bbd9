// Whole ELF files, and code and unwind tables with a sound file built around them.
#include <set>

#include "symbols/exit_finder.h"
#include "symbols/function_names.h"
#include "symbols/planner.h"
#include "tests/fuzz/fuzz_targets.h"
#include "tests/unit/support/memory_file.h"
#include "tests/unit/support/tiny_elf.h"

namespace infertrace::fuzz {
namespace {

// Every kind of locator, with the names of seed_library.c.
constexpr std::string_view kSeedRuntime = R"(
name = "seed"
libraries.main = ["run"]
tables.api = { root = "get_api", steps = ["reference"], min_slots = 2 }
probe = [
  { name = "slot", role = "inference", locate = [{ table = "api", slot = 1 }] },
  { name = "string", role = "inference", locate = [{ strings = ["op_cold"] }] },
  { name = "steps", role = "inference", locate = [{ symbol = "wrap", steps = ["jump"] }] },
  { name = "glob", role = "operator", name_string = "op_", locate = [{ symbol = "r*" }] },
])";

std::vector<Site> all_sites(const Site& entry, const Exits& exits) {
  std::vector<Site> sites = exits.sites();
  sites.push_back(entry);
  return sites;
}

// Decodes the file's own bytes, so that it does not rest on what the planner has read.
void check_site(const Site& site, const Isa& isa, std::string_view file) {
  constexpr std::size_t kLongestInstruction = 15;
  check(site.offset < file.size(), "a site is within its file");
  const std::string_view bytes = file.substr(site.offset, kLongestInstruction);
  const auto found =
      isa.decode({site.address, {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}});
  check(!found.empty() && found.front().probeable, "a site is an instruction that is safe to probe");
}

std::set<std::uint64_t> instruction_starts(Binary& binary, const std::vector<AddressRange>& functions) {
  std::set<std::uint64_t> starts;
  for (const AddressRange function : functions) {
    for (const Instruction& each : binary.decode(function).value_or(std::vector<Instruction>())) {
      starts.insert(each.address);
    }
  }
  return starts;
}

// The first byte says how much of the end is a second function, for the first to jump into.
void find_exits_in(Arch arch, std::string_view input) {
  const std::size_t second_size = take_value<std::uint8_t>(input);
  TinyElf builder(arch);
  const AddressRange code = builder.add_code(input);
  const AddressRange first{code.start, code.end - std::min(second_size, input.size())};
  const AddressRange second{first.end, code.end};
  builder.add_function("first", first);
  builder.add_function("second", second);
  const std::string bytes = std::move(builder).finish();
  const MemoryFile file(bytes);
  AddressSpace space({file.mapped()});
  Binary& binary = *space.binary(space.files().front()).value();
  const std::set<std::uint64_t> starts = instruction_starts(binary, {first, second});

  std::set<std::size_t> counts;
  for (const SiteChoice choice :
       {SiteChoice{.cheap = false}, SiteChoice{.needs_result = second_size % 8 == 0}}) {
    const auto entry = find_entry(binary, first, choice);
    const auto exits = entry ? find_exits(space, binary, first, *entry, choice) : fail(entry.error());
    if (!exits) {
      continue;
    }
    check(first.contains(entry->address), "the entry is in its function");
    for (const Site& site : all_sites(*entry, *exits)) {
      check(starts.contains(site.address), "no site is in the middle of an instruction");
      check_site(site, binary.isa(), bytes);
    }
    counts.insert(exits->returns.size() + exits->early_returns);
  }
  check(counts.size() <= 1, "cheap sites stand for every return");
}

}  // namespace

void elf(std::string_view input) {
  static const Catalog kCatalog = {parse_runtime(kSeedRuntime, "seed").value()};
  const MemoryFile file(input);
  const MappedFile mapped = file.mapped();
  AddressSpace space({mapped});
  Planner planner(kCatalog, {ProbeSpec::parse("lib:*p").value()}, {.operators = true});
  const auto plan = planner.plan(space, mapped);
  if (plan->error) {
    check(!plan->error->hint.empty(), "an error says what to do");
    return;
  }
  FunctionNames names;
  for (const FunctionPlan& function : plan->functions) {
    names.name_at(mapped, function.entry.offset);
    for (const Site& site : all_sites(function.entry, function.exits)) {
      check_site(site, space.binary(mapped).value()->isa(), input);
    }
  }
}

// The section comes first, at TinyElf::kFirstSection.
void eh_frame(std::string_view input) {
  constexpr std::uint64_t kFirstAddress = 0x1000;
  constexpr std::uint64_t kAddresses = 256;
  constexpr std::uint64_t kStride = 7;
  TinyElf builder(Arch::X8664);
  builder.add_data(".eh_frame", input);
  const MemoryFile file(std::move(builder).finish());
  const auto binary = std::move(Binary::open(file.mapped()).value());
  for (std::uint64_t address = kFirstAddress; address < kFirstAddress + kAddresses; address += kStride) {
    const auto range = binary->frames().range_at(address);
    check(!range || range->contains(address), "a range holds the address that it was found by");
    binary->frames().stack_in_use(address);
  }
}

void exits_x86_64(std::string_view input) {
  find_exits_in(Arch::X8664, input);
}

void exits_arm64(std::string_view input) {
  find_exits_in(Arch::Arm64, input);
}

}  // namespace infertrace::fuzz
