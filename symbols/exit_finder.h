// Finds the instructions at which a call to a function begins and ends.
//
// A return probe would rewrite the return address, which kills a process when an exception or a fiber
// switch passes. So the exits are decoded instead: the function's own returns, and those of its cold parts
// and of the functions it tail-calls. An exit only ends a call whose entry had the same stack pointer, so
// finding too many is harmless.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "symbols/address_space.h"
#include "symbols/plan.h"

namespace infertrace {

struct SiteChoice {
  bool cheap = true;          // see cheap_sites.h
  bool needs_result = false;  // something is read at the exit
};

Result<Site> find_entry(Binary& binary, AddressRange function, SiteChoice choice);

Result<Exits> find_exits(AddressSpace& space, Binary& binary, AddressRange function, const Site& entry,
                         SiteChoice choice);

}  // namespace infertrace
