// Starts, flushes and stops CUPTI. It is never finalized, which blocks the application and has crashed some.
#include <stdatomic.h>

#include "agent.h"

// The plain kernel kind would make kernels run one at a time. Launches come through both APIs.
static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_RUNTIME,         CUPTI_ACTIVITY_KIND_DRIVER,  CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,          CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, CUPTI_ACTIVITY_KIND_MEMORY2};

// Frequent questions that do no work.
static const CUpti_CallbackId quiet_runtime_calls[] = {CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
                                                       CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020,
                                                       CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020,
                                                       CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020,
                                                       CUPTI_RUNTIME_TRACE_CBID_cudaEventQuery_v3020,
                                                       CUPTI_RUNTIME_TRACE_CBID_cudaStreamQuery_v3020,
                                                       CUPTI_RUNTIME_TRACE_CBID_cudaDeviceGetAttribute_v5000,
                                                       CUPTI_RUNTIME_TRACE_CBID_cudaStreamIsCapturing_v10000};
static const CUpti_CallbackId quiet_driver_calls[] = {
    CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,       CUPTI_DRIVER_TRACE_CBID_cuCtxSetCurrent,
    CUPTI_DRIVER_TRACE_CBID_cuCtxGetDevice,        CUPTI_DRIVER_TRACE_CBID_cuDeviceGetAttribute,
    CUPTI_DRIVER_TRACE_CBID_cuEventQuery,          CUPTI_DRIVER_TRACE_CBID_cuStreamQuery,
    CUPTI_DRIVER_TRACE_CBID_cuPointerGetAttribute, CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
    CUPTI_DRIVER_TRACE_CBID_cuKernelGetName,       CUPTI_DRIVER_TRACE_CBID_cuKernelGetAttribute};

static struct it_gpu_status status;
static CUpti_SubscriberHandle subscriber;
static size_t enabled_kinds;
static atomic_bool is_collecting;
// After a fatal error CUPTI has finalized itself, and is never called again.
static atomic_uint fatal_error;

static void on_callback(void* unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
    const CUptiResult result = ((const CUpti_StateData*)data)->notification.result;
    fatal_error = result != CUPTI_SUCCESS ? result : CUPTI_ERROR_UNKNOWN;
  } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && is_collecting && !fatal_error && !is_forked_child() &&
             ((const CUpti_CallbackData*)data)->callbackSite == CUPTI_API_ENTER) {
    // A reset of the device discards its records.
    cupti.cuptiActivityFlushAll(0);
  }
}

static CUptiResult enable_activities(void) {
  // An older CUPTI has no state callbacks, and works without either of these.
  cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API,
                            CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020);
  prepare_buffers();
  CUptiResult result = cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (result == CUPTI_SUCCESS) {
    result = cupti.cuptiActivityRegisterCallbacks(request_buffer, complete_buffer);
  }
  while (result == CUPTI_SUCCESS && enabled_kinds < COUNT_OF(kinds)) {
    result = cupti.cuptiActivityEnable(kinds[enabled_kinds]);
    enabled_kinds += result == CUPTI_SUCCESS ? 1 : 0;
  }
  return result;
}

static void silence_questions(void) {
  for (size_t index = 0; cupti.cuptiActivityEnableRuntimeApi && index < COUNT_OF(quiet_runtime_calls);
       index++) {
    cupti.cuptiActivityEnableRuntimeApi(quiet_runtime_calls[index], 0);
  }
  for (size_t index = 0; cupti.cuptiActivityEnableDriverApi && index < COUNT_OF(quiet_driver_calls);
       index++) {
    cupti.cuptiActivityEnableDriverApi(quiet_driver_calls[index], 0);
  }
}

static void leave_cupti(void) {
  is_collecting = false;
  const bool has_buffers = enabled_kinds > 0;
  while (enabled_kinds > 0) {
    cupti.cuptiActivityDisable(kinds[--enabled_kinds]);
  }
  if (has_buffers) {
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  }
  cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
  cupti.cuptiUnsubscribe(subscriber);
  release_buffers();
}

// CUPTI's clock is left as it is, since another profiler may set it. The tightest of a few readings is kept.
static void sample_clocks(void) {
  int64_t tightest_ns = INT64_MAX;
  for (int attempt = 0; attempt < 8; attempt++) {
    uint64_t cupti_ns = 0;
    const int64_t before_ns = monotonic_ns();
    const CUptiResult result = cupti.cuptiGetTimestamp(&cupti_ns);
    const int64_t width_ns = monotonic_ns() - before_ns;
    if (result == CUPTI_SUCCESS && width_ns < tightest_ns) {
      tightest_ns = width_ns;
      status.sample_ns = before_ns + (width_ns / 2);
      status.cupti_sample_ns = (int64_t)cupti_ns;
    }
  }
}

static void report(void) {
  status.dropped = take_dropped_records();
  send_status(&status);
}

static bool is_dead(void) {
  if (fatal_error) {
    is_collecting = false;
    status.state = IT_GPU_FATAL;
    status.code = fatal_error;
  }
  return fatal_error != 0;
}

static void subscribe(void) {
  status.state = IT_GPU_REFUSED;
  status.code = cupti.cuptiSubscribe(&subscriber, on_callback, NULL);
  if (status.code != CUPTI_SUCCESS) {
    return;
  }
  status.code = enable_activities();
  if (is_dead()) {
    return;
  }
  if (status.code != CUPTI_SUCCESS) {
    leave_cupti();
    return;
  }
  silence_questions();
  sample_clocks();
  status.state = IT_GPU_COLLECTING;
  status.started_ns = status.complete_ns = monotonic_ns();
  is_collecting = true;
}

void start_collecting(bool from_the_start) {
  status = (struct it_gpu_status){.from_the_start = from_the_start};
  if (!is_dead() && load_cupti(&status)) {
    subscribe();
  }
  report();
}

// A periodic flush of CUPTI's own would deliver full buffers only.
void continue_collecting(void) {
  if (!is_dead() && is_collecting) {
    sample_clocks();
    const int64_t before_ns = monotonic_ns();
    cupti.cuptiActivityFlushAll(0);
    status.complete_ns = oldest_buffer_ns(before_ns);
    if (!is_dead() && has_too_many_buffers()) {
      leave_cupti();
      status.state = IT_GPU_BACKLOG;
    }
  }
  report();
}

void stop_collecting(void) {
  if (!is_dead() && is_collecting) {
    sample_clocks();
    status.complete_ns = monotonic_ns();
    leave_cupti();
    status.state = IT_GPU_STOPPED;
  }
  report();
}
