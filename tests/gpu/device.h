// What a test program asks of the CUPTI double, in place of using a GPU.
#pragma once

#include <cstdint>

enum class Happening : std::uint8_t {
  Runtime,
  Driver,
  Kernel,
  Copy,
  Memset,
  Wait,
  Allocate,
  Free,
  Hold,
  Drop,
  Fatal,
  Spread
};

struct DeviceEvent {
  Happening what = Happening::Kernel;
  std::uint32_t correlation = 0;
  std::int64_t start_ns = 0;  // CLOCK_MONOTONIC; 0 gives a record without times
  std::int64_t duration_ns = 0;
  std::uint32_t device = 0;
  std::uint32_t stream = 0;  // for memory, the context
  std::uint64_t detail =
      0;  // a call's id, a copy's or a wait's kind, an address, or a count of records or buffers
  std::uint64_t bytes = 0;
  const char* name = nullptr;
};

extern "C" void double_happen(const DeviceEvent& event);
extern "C" int double_is_subscribed();
