// The agent's life: dormant until a tracer raises the semaphore, and again once it is zero.
#include "agent.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "user/agents/marker.h"

USE_OLD_VERSION(pthread_create);
USE_OLD_VERSION(pthread_sigmask);

DEFINE_VERSION(infertrace_cupti_version_, IT_GPU_VERSION);
DEFINE_MARKER(infertrace_cupti_marker);
// The semaphore belongs to a probe of its own, so that the last batches are seen after it has gone to zero.
DEFINE_MARKER(infertrace_cupti_switch);
DEFINE_SEMAPHORE(infertrace_cupti_semaphore);

enum { DORMANT_POLL_MS = 100, AWAKE_POLL_MS = 20, FLUSH_PERIOD_MS = 250, EXIT_PATIENCE_MS = 3000 };

static pid_t owner;
static atomic_bool is_awake;
static atomic_bool is_exiting;

bool is_forked_child(void) {
  return getpid() != owner;
}

static void sleep_ms(long milliseconds) {
  nanosleep(&(struct timespec){.tv_nsec = milliseconds * MILLISECOND}, NULL);
}

// CUPTI has been known to hang while it stops, so the helper does that, and the exit waits only so long.
static void finish_at_exit(void) {
  static int64_t deadline_ns;
  if (!atomic_exchange(&is_exiting, true)) {
    deadline_ns = monotonic_ns() + ((int64_t)EXIT_PATIENCE_MS * MILLISECOND);
  }
  while (is_awake && !is_forked_child() && monotonic_ns() < deadline_ns) {
    sleep_ms(1);
  }
}

static void wake(bool from_the_start) {
  static bool has_woken;
  is_awake = true;
  start_collecting(from_the_start);
  // Handlers run last to first, and this one must come before those of the library that was just loaded.
  if (!has_woken) {
    has_woken = true;
    atexit(finish_at_exit);
  }
}

static bool is_wanted(void) {
  return infertrace_cupti_semaphore != 0 && !is_exiting;
}

static atomic_bool is_initialized;

static void* run_helper(void* unused) {
  prctl(PR_SET_NAME, "infertrace-gpu");
  for (int64_t flushed_ns = 0;; sleep_ms(is_awake ? AWAKE_POLL_MS : DORMANT_POLL_MS)) {
    if (!is_initialized) {
      continue;
    }
    if (!is_awake && is_wanted()) {
      wake(false);
    } else if (is_awake && !is_wanted()) {
      stop_collecting();
      is_awake = false;
    } else if (is_awake && monotonic_ns() - flushed_ns >= (int64_t)FLUSH_PERIOD_MS * MILLISECOND) {
      flushed_ns = monotonic_ns();
      continue_collecting();
    }
  }
  return NULL;
}

// The application's signals must not be delivered to the helper.
static bool start_helper(void) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t helper;
  const bool started = pthread_create(&helper, NULL, run_helper, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

// The driver calls this within cuInit, and would unload the library on any other result than 1.
EXPORTED int InitializeInjection(void) {
  static atomic_flag was_called = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&was_called)) {
    return 1;
  }
  owner = getpid();
  atexit(finish_at_exit);
  if (start_helper() && is_wanted()) {
    wake(true);
  }
  is_initialized = true;
  return 1;
}
