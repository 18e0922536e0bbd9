// Finds, in a CPython that may be stripped, the functions through which models are called.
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

// method_vectorcall, which runs a bound method that is called with *args or from C.
Result<AddressRange> find_method_call(Binary& binary);

}  // namespace infertrace
