// Functions that are awkward to trace. Each takes and returns a long; most spin for that many microseconds.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#define SUBJECT extern "C" __attribute__((noinline))

extern "C" long spin(long microseconds);

namespace {

std::jmp_buf landing;
ucontext_t fiber;
ucontext_t scheduler;
long fiber_value;
volatile long sink;

}  // namespace

SUBJECT long quick(long value) {
  return (value * 3) + 1;
}

SUBJECT long plain(long value) {
  return spin(value) * 2;
}

SUBJECT long outer(long value) {
  return spin(value) + plain(value);
}

SUBJECT long recurse(long depth) {
  constexpr long kMicrosecondsPerLevel = 100;
  spin(kMicrosecondsPerLevel);
  sink = depth > 1 ? recurse(depth - 1) : 0;
  return depth;
}

SUBJECT long blocks(long /*unused*/) {
  return ::pause() + 1;
}

// Returns the CPU time that it took, by the thread's own clock.
SUBJECT long spins_and_naps(long microseconds) {
  const auto cpu_ns = [] {
    timespec now{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
  };
  const long start_ns = cpu_ns();
  while (cpu_ns() - start_ns < microseconds * 1000) {
  }
  ::usleep(microseconds / 2);
  return cpu_ns() - start_ns;
}

// A change of priority resets some of the scheduler's totals.
SUBJECT long changes_priority(long microseconds) {
  spin(microseconds);
  ::setpriority(PRIO_PROCESS, 0, 1 - ::getpriority(PRIO_PROCESS, 0));
  return spins_and_naps(microseconds);
}

// Its exit can be probed at the stack protector's jump.
SUBJECT long guarded(long value) {
  auto* bytes = static_cast<volatile char*>(__builtin_alloca(1 + (value & 15)));
  bytes[0] = 1;
  return bytes[0];
}

// Reads take no memory, which a virtual machine can be slow to get from its host.
SUBJECT long touches_pages(long count) {
  const long bytes = count * ::getpagesize();
  char* pages =
      static_cast<char*>(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ::madvise(pages, bytes, MADV_NOHUGEPAGE);
  for (long offset = 0; offset < bytes; offset += ::getpagesize()) {
    static_cast<void>(*static_cast<volatile char*>(pages + offset));
  }
  return ::munmap(pages, bytes) + 1;
}

SUBJECT long sleeps(long microseconds) {
  return ::usleep(microseconds) + 1;
}

// ---- Tail calls ----

SUBJECT long tail_to_library(long value) {
  return spin(value);
}

SUBJECT long tail_to_probed(long value) {
  sink = spin(value);
  return plain(value);
}

long (*volatile spin_pointer)(long) = spin;

SUBJECT long tail_to_pointer(long value) {
  return spin_pointer(value);
}

__attribute__((cold, noinline)) static long rarely(long value) {
  sink = value;
  return spin(value);
}

SUBJECT long has_cold_part(long value) {
  if (spin(0) + value > 1) {
    return rarely(value) + rarely(0);
  }
  return value;
}

// ---- Leaving without a return ----

SUBJECT long throws(long value) {
  if (spin(value) > 0) {
    throw std::runtime_error("on purpose");
  }
  return 0;
}

SUBJECT long rethrows(long value) {
  try {
    return throws(value) + 1;
  } catch (const std::exception&) {
    throw;
  }
}

SUBJECT long catches(long value) {
  try {
    return rethrows(value);
  } catch (const std::exception&) {
    return plain(value) + 1;
  }
}

SUBJECT long jumps_out(long value) {
  if (value % 2 != 0) {
    std::longjmp(landing, 1);
  }
  return value;
}

SUBJECT long calls_jumps_out(long count) {
  for (volatile long index = 1; index <= count;) {
    if (setjmp(landing) == 0) {
      sink = jumps_out(index);
    }
    index = index + 1;
  }
  return count;
}

SUBJECT long cancelled_inside(long /*unused*/) {
  struct Cleanup {
    ~Cleanup() { sink = 1; }
  };
  sink = 0;
  std::thread thread([] {
    const Cleanup cleanup;
    blocks(0);
  });
  ::pthread_cancel(thread.native_handle());
  thread.join();
  return sink;
}

// ---- Fibers ----

SUBJECT long yields(long value) {
  ::swapcontext(&fiber, &scheduler);
  return value + 1;
}

// Starts `yields` on one thread, lets that thread end, waits, and resumes it on another.
SUBJECT long migrates(long value) {
  std::vector<char> stack(1U << 16);
  ::getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  fiber_value = value;
  const auto body = +[] {
    fiber_value = yields(fiber_value);
    ::setcontext(&scheduler);
  };
  ::makecontext(&fiber, body, 0);
  const auto resume = [] { ::swapcontext(&scheduler, &fiber); };
  std::thread(resume).join();
  spin(value);
  std::thread(resume).join();
  return fiber_value;
}

// ---- Symbols ----

extern "C" long plain_alias(long value) __attribute__((alias("plain")));

asm(".symver both_versions, versioned@V1\n.symver both_versions, versioned@@V2");

SUBJECT long both_versions(long value) {
  return spin(value) + 2;
}

extern "C" {
decltype(&plain) choose_implementation() {
  return quick;
}
long chosen_at_load(long value) __attribute__((ifunc("choose_implementation")));
}

namespace engine {

struct Model {
  static long step(long value);
  static long step(int value, double scale);
};

__attribute__((noinline)) long Model::step(long value) {
  return spin(value) + 3;
}

__attribute__((noinline)) long Model::step(int value, double scale) {
  return spin(value) + static_cast<long>(scale);
}

template <int Index>
__attribute__((noinline)) long numbered(long value) {
  return value + Index;
}

template <int... Indices>
long call_all(long value, std::integer_sequence<int, Indices...> /*indices*/) {
  long sum = 0;
  for (const auto function : {numbered<Indices>...}) {
    sum += function(value);
  }
  return sum;
}

}  // namespace engine

SUBJECT long calls_overloads(long value) {
  return engine::Model::step(value) + engine::Model::step(static_cast<int>(value), 2.0);
}

SUBJECT long calls_thousands(long value) {
  constexpr int kFunctions = 2000;
  return engine::call_all(value, std::make_integer_sequence<int, kFunctions>());
}
