// The calls of CUPTI that need a GPU. It aborts on any breach of their contracts, and passes the others to
// the real library that REAL_CUPTI names. CUPTI_FAULT is `busy`, `reorder` or `hang`.
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "device.h"

namespace {

void demand(bool condition, const char* contract) {
  if (!condition) {
    std::fprintf(stderr, "CUPTI contract broken: %s\n", contract);
    std::abort();
  }
}

bool has_fault(const std::string& fault) {
  const char* chosen = std::getenv("CUPTI_FAULT");
  return chosen != nullptr && chosen == fault;
}

void* real_symbol(const char* name) {
  static void* const library = dlopen(std::getenv("REAL_CUPTI"), RTLD_NOW);
  return dlsym(library, name);
}
#define REAL(name)                                                                          \
  [] {                                                                                      \
    static auto* const kFunction = reinterpret_cast<decltype(&(name))>(real_symbol(#name)); \
    return kFunction;                                                                       \
  }()

struct Buffer {
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
  std::vector<std::size_t> sizes;
};

std::atomic<const char*> silence;  // why no call may be made now
const pid_t kOwner = getpid();
thread_local bool in_buffer_callback = false;

struct State {
  ~State() { silence = "no call after CUPTI's own exit handlers"; }
  std::mutex mutex;
  std::atomic<CUpti_CallbackFunc> callback = nullptr;
  bool reports_fatal = false;
  bool system_thread_ids = false;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> kinds;
  std::set<std::pair<CUpti_ActivityKind, CUpti_CallbackId>> quiet_calls;
  std::vector<Buffer> buffers;  // the last is being filled
  bool holds = false;           // as if each had an incomplete record
  std::atomic<std::size_t> dropped = 0;
} state;

void enter() {
  demand(silence == nullptr, silence);
  demand(getpid() == kOwner, "no call from a forked child");
}

std::unique_lock<std::mutex> enter_subscribed() {
  enter();
  demand(!in_buffer_callback, "no flush or change of settings from a buffer callback");
  demand(state.callback != nullptr, "no call without a subscription");
  return std::unique_lock(state.mutex);
}

// The sizes of the real library's records, which its parser steps by.
std::size_t size_of(CUpti_ActivityKind kind) {
  static const bool kIsOld = [] {
    std::uint32_t version = 0;
    REAL(cuptiGetVersion)(&version);
    return version < 130000;
  }();
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return kIsOld ? 208 : sizeof(CUpti_ActivityKernel13);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return kIsOld ? 96 : sizeof(CUpti_ActivityMemcpy7);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return kIsOld ? 96 : sizeof(CUpti_ActivityMemcpyPtoP5);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return kIsOld ? 88 : sizeof(CUpti_ActivityMemset5);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return sizeof(CUpti_ActivitySynchronization2);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return sizeof(CUpti_ActivityMemory4);
    default:
      return sizeof(CUpti_ActivityAPI);
  }
}

void shuffle(Buffer& buffer) {
  std::vector<std::string> records;
  for (std::size_t at = 0; const std::size_t size : buffer.sizes) {
    records.emplace_back(buffer.bytes + at, buffer.bytes + at + size);
    at += size;
  }
  std::ranges::shuffle(records, std::mt19937(1));
  for (std::size_t at = 0; const std::string& record : records) {
    at += record.copy(reinterpret_cast<char*>(buffer.bytes) + at, record.size());
  }
}

void deliver(std::unique_lock<std::mutex>& lock) {
  std::vector<Buffer> buffers = std::exchange(state.buffers, {});
  lock.unlock();
  if (has_fault("reorder")) {
    std::ranges::for_each(buffers, shuffle);
    std::ranges::reverse(buffers);
  }
  in_buffer_callback = true;
  for (const Buffer& buffer : buffers) {
    state.complete(nullptr, 0, buffer.bytes, buffer.size, buffer.used);
  }
  in_buffer_callback = false;
  lock.lock();
}

void request_buffer() {
  Buffer& buffer = state.buffers.emplace_back();
  std::size_t most_records = 1;
  state.request(&buffer.bytes, &buffer.size, &most_records);
  demand(buffer.bytes != nullptr && buffer.size >= 4096, "a request is never declined");
  demand(reinterpret_cast<std::uintptr_t>(buffer.bytes) % 8 == 0 && most_records == 0,
         "buffers are aligned and unlimited");
  std::memset(buffer.bytes, 0, buffer.size);
}

template <typename Record>
void write(CUpti_ActivityKind kind, Record record, std::uint32_t correlation, CUpti_CallbackId call = 0) {
  std::unique_lock lock(state.mutex);
  if (!state.kinds.contains(kind) || state.quiet_calls.contains({kind, call})) {
    return;
  }
  const std::size_t size = size_of(kind);
  if (state.buffers.empty() || state.buffers.back().used + size > state.buffers.back().size) {
    if (!state.holds) {
      deliver(lock);
    }
    request_buffer();
  }
  record.kind = kind;
  record.correlationId = correlation;
  Buffer& buffer = state.buffers.back();
  std::memcpy(buffer.bytes + buffer.used, &record, size);
  buffer.used += size;
  buffer.sizes.push_back(size);
}

std::uint64_t cupti_time(std::int64_t monotonic_ns) {
  static const std::int64_t kOffsetNs = [] {
    const auto now_ns = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
    std::int64_t offset_ns = INT64_MAX;
    for (int attempt = 0; attempt < 10; ++attempt) {
      std::uint64_t cupti_ns = 0;
      const std::int64_t before_ns = now_ns();
      REAL(cuptiGetTimestamp)(&cupti_ns);
      offset_ns = std::min(offset_ns, static_cast<std::int64_t>(cupti_ns) - before_ns);
    }
    return offset_ns;
  }();
  return monotonic_ns != 0 ? monotonic_ns + kOffsetNs : 0;
}

template <typename Record>
Record timed(const DeviceEvent& event) {
  Record record{};
  record.start = cupti_time(event.start_ns);
  record.end = event.start_ns != 0 ? record.start + event.duration_ns : 0;
  if constexpr (requires { record.deviceId; }) {
    record.deviceId = event.device;
    record.streamId = event.stream;
  }
  if constexpr (requires { record.bytes; }) {
    record.bytes = event.bytes;
  }
  return record;
}

void write_call(const DeviceEvent& event) {
  auto call = timed<CUpti_ActivityAPI>(event);
  call.cbid = event.detail;
  call.threadId = gettid();
  write(event.what == Happening::Driver ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME, call,
        event.correlation, call.cbid);
}

void write_copy(const DeviceEvent& event) {
  if (event.detail == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP) {
    write(CUPTI_ACTIVITY_KIND_MEMCPY2, timed<CUpti_ActivityMemcpyPtoP5>(event), event.correlation);
    return;
  }
  auto copy = timed<CUpti_ActivityMemcpy7>(event);
  copy.copyKind = event.detail;
  const bool to_pageable = event.name != nullptr && std::strstr(event.name, "-> Pageable") != nullptr;
  copy.dstKind = to_pageable ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE : CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
  write(CUPTI_ACTIVITY_KIND_MEMCPY, copy, event.correlation);
}

void write_memory(const DeviceEvent& event) {
  CUpti_ActivityMemory4 memory{};
  memory.memoryOperationType = event.what == Happening::Free
                                   ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                   : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  memory.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  memory.address = event.detail;
  memory.bytes = event.bytes;
  memory.timestamp = cupti_time(event.start_ns);
  memory.deviceId = event.device;
  memory.contextId = event.stream;
  write(CUPTI_ACTIVITY_KIND_MEMORY2, memory, event.correlation);
}

void misbehave(const DeviceEvent& event) {
  const std::unique_lock lock(state.mutex);
  if (event.what == Happening::Drop) {
    state.dropped += event.detail;
  } else if (event.what == Happening::Fatal) {
    demand(state.reports_fatal, "the fatal-error callback is enabled");
    const CUpti_StateData data{.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "out of memory"}};
    state.callback.load()(nullptr, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    state.kinds.clear();
    usleep(100'000);  // for a call that was on its way
    silence = "no call after a fatal error";
  } else {
    // With Spread they are those of many threads, and come back at the next flush.
    state.holds = event.what == Happening::Hold && event.detail != 0;
    for (std::uint64_t count = 0; count < event.detail && !state.kinds.empty(); ++count) {
      request_buffer();
    }
  }
}

CUptiResult quieten(CUpti_ActivityKind kind, CUpti_CallbackId call) {
  const auto lock = enter_subscribed();
  demand(state.kinds.contains(kind), "calls are silenced after their kind is enabled");
  state.quiet_calls.emplace(kind, call);
  return CUPTI_SUCCESS;
}

}  // namespace

void double_happen(const DeviceEvent& event) {
  if (event.what == Happening::Runtime || event.what == Happening::Driver) {
    write_call(event);
  } else if (event.what == Happening::Kernel) {
    auto kernel = timed<CUpti_ActivityKernel13>(event);
    kernel.name = event.name;
    write(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, kernel, event.correlation);
  } else if (event.what == Happening::Copy) {
    write_copy(event);
  } else if (event.what == Happening::Memset) {
    write(CUPTI_ACTIVITY_KIND_MEMSET, timed<CUpti_ActivityMemset5>(event), event.correlation);
  } else if (event.what == Happening::Wait) {
    auto wait = timed<CUpti_ActivitySynchronization2>(event);
    wait.type = static_cast<CUpti_ActivitySynchronizationType>(event.detail);
    write(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, wait, event.correlation);
  } else if (event.what == Happening::Allocate || event.what == Happening::Free) {
    write_memory(event);
  } else {
    misbehave(event);
  }
}

int double_is_subscribed() {
  return state.callback != nullptr ? 1 : 0;
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  enter();
  demand(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr, "no call before the driver is loaded");
  return REAL(cuptiGetVersion)(version);
}

CUptiResult cuptiGetTimestamp(std::uint64_t* timestamp) {
  enter();
  return REAL(cuptiGetTimestamp)(timestamp);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t call, const char** name) {
  return REAL(cuptiGetCallbackName)(domain, call, name);
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t size, CUpti_Activity** record) {
  demand(in_buffer_callback, "a buffer is read only once it is complete");
  return REAL(cuptiActivityGetNextRecord)(buffer, size, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
  enter();
  *dropped = state.dropped.exchange(0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback,
                           void* /*data*/) {
  enter();
  if (has_fault("busy")) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  demand(state.callback.exchange(callback) == nullptr, "one subscription at a time");
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*subscriber*/) {
  const auto lock = enter_subscribed();
  demand(state.kinds.empty() && state.buffers.empty(), "all is disabled and flushed before the end");
  state.callback = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t enable, CUpti_SubscriberHandle /*subscriber*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const auto lock = enter_subscribed();
  state.reports_fatal |= enable != 0 && domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  const auto lock = enter_subscribed();
  demand(state.kinds.empty(), "thread ids do not change while collecting");
  state.system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const auto lock = enter_subscribed();
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const auto lock = enter_subscribed();
  demand(kind != CUPTI_ACTIVITY_KIND_KERNEL, "kernels are not serialised");
  demand(state.request != nullptr && state.system_thread_ids, "callbacks and thread ids are set first");
  state.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  while (has_fault("hang")) {
    pause();
  }
  const auto lock = enter_subscribed();
  state.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId call, std::uint8_t /*enable*/) {
  return quieten(CUPTI_ACTIVITY_KIND_RUNTIME, call);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId call, std::uint8_t /*enable*/) {
  return quieten(CUPTI_ACTIVITY_KIND_DRIVER, call);
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flag) {
  auto lock = enter_subscribed();
  const bool is_forced = flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
  demand(!is_forced || state.kinds.empty(), "a forced flush is only for the end");
  if (is_forced || !state.holds) {
    deliver(lock);
  }
  return CUPTI_SUCCESS;
}
