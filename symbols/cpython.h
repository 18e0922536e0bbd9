// Finds, in a CPython that may be stripped, the function through which objects with a __call__ are called.
#pragma once

#include "symbols/binary.h"

namespace infertrace {

struct CallSlot {
  AddressRange function;  // slot_tp_call
  unsigned minor_version = 0;
};

bool is_cpython(const ElfFile& elf);

// Fails for a build whose objects infertrace cannot read.
Result<CallSlot> find_call_slot(Binary& binary);

}  // namespace infertrace
