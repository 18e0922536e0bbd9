#include "capture/bpf_tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/clock.h"
#include "capture/kernel_features.h"
#include "capture/uprobe_link.h"
#include "tracer.skel.h"

namespace infertrace {
namespace {

tl::unexpected<Error> refused(std::string_view what) {
  if (errno == EPERM) {
    return fail(fmt::format("no permission to {}", what),
                "run infertrace as the host's root, outside seccomp filters, and without kernel lockdown",
                ErrorKind::Denied);
  }
  return fail(fmt::format("cannot {}: {}", what, errno_text()),
              "infertrace needs Linux 6.1 or later; INFERTRACE_DEBUG=1 shows the kernel's reasons");
}

// The stack of a process's first thread lies at the top of the address space.
std::uint64_t address_mask() {
  return std::bit_ceil(::getauxval(AT_RANDOM)) - 1;
}

bool stop_key_ignored() {
  struct sigaction action{};
  return ::sigaction(SIGTSTP, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void BpfTracer::Closer::operator()(tracer_bpf* skeleton) const {
  tracer_bpf__destroy(skeleton);
}

void BpfTracer::Closer::operator()(ring_buffer* ring) const {
  ring_buffer__free(ring);
}

Result<std::unique_ptr<BpfTracer>> BpfTracer::load(TracerOptions options) {
  if (std::getenv("INFERTRACE_DEBUG") == nullptr) {
    libbpf_set_print(nullptr);
  }
  auto tracer = std::make_unique<BpfTracer>();
  tracer->attach_method_ = best_attach_method();
  tracer->skeleton_.reset(tracer_bpf__open());
  tracer_bpf* skeleton = tracer->skeleton_.get();
  if (skeleton == nullptr) {
    return refused("open the BPF programs");
  }
  skeleton->rodata->config = it_config{.clock_offset_ns = time_namespace_offset_ns(),
                                       .pid_namespace = own_pid_namespace(),
                                       .follow_children = static_cast<__u8>(options.follow_children),
                                       .hold = static_cast<__u8>(options.hold),
                                       .stop_key_ignored = static_cast<__u8>(stop_key_ignored()),
                                       .gpu = static_cast<__u8>(options.gpu),
                                       .discovery = options.discovery,
                                       .address_mask = address_mask()};
  bpf_program__set_autoload(skeleton->progs.on_cgroup_move, options.discovery == IT_IN_CGROUP);
  bpf_program__set_autoload(skeleton->progs.find_real_file, options.discovery != IT_GIVEN);
  if (!options.gpu) {
    bpf_map__set_max_entries(skeleton->maps.gpu_batches, ::getpagesize());
    bpf_map__set_max_entries(skeleton->maps.own_threads, 1);
  }
  bpf_program__set_expected_attach_type(skeleton->progs.on_multi_site,
                                        static_cast<bpf_attach_type>(kUprobeMultiAttachType));
  bpf_program__set_autoload(skeleton->progs.on_multi_site, tracer->attach_method_ == AttachMethod::Multi);
  if (tracer_bpf__load(skeleton) != 0) {
    const auto refusal = refused("load the BPF programs");
    TRY(check_kernel_features());
    return refusal;
  }
  tracer->ring_.reset(
      ring_buffer__new(bpf_map__fd(skeleton->maps.records), copy_record, tracer.get(), nullptr));
  tracer->gpu_ring_.reset(
      ring_buffer__new(bpf_map__fd(skeleton->maps.gpu_batches), copy_gpu_batch, tracer.get(), nullptr));
  if (!tracer->ring_ || !tracer->gpu_ring_) {
    return refused("map the ring buffer");
  }
  tracer->set_with_operators(true);
  TRY(tracer->attach_lifecycle(options));
  return tracer;
}

Result<> BpfTracer::attach_lifecycle(TracerOptions options) {
  std::vector<std::pair<const char*, bpf_program*>> hooks = {
      {"sched_process_exit", skeleton_->progs.on_exit},
      {"sched_process_exec", skeleton_->progs.on_exec},
      {"sched_process_fork", skeleton_->progs.on_fork}};
  if (options.hold && options.follow_children) {
    hooks.emplace_back("sys_exit", skeleton_->progs.on_syscall_exit);
  }
  if (options.discovery == IT_IN_CGROUP) {
    hooks.emplace_back("cgroup_attach_task", skeleton_->progs.on_cgroup_move);
  }
  for (const auto& [name, program] : hooks) {
    if (!lifecycle_links_.emplace_back(bpf_raw_tracepoint_open(name, bpf_program__fd(program)))) {
      return refused(fmt::format("attach to the tracepoint {}", name));
    }
  }
  return {};
}

int BpfTracer::site_program(AttachMethod method) const {
  return bpf_program__fd(method == AttachMethod::Multi ? skeleton_->progs.on_multi_site
                                                       : skeleton_->progs.on_perf_site);
}

void BpfTracer::set_site(std::uint32_t id, const it_site& site) {
  bpf_map_update_elem(bpf_map__fd(skeleton_->maps.sites), &id, &site, BPF_ANY);
}

void BpfTracer::set_read_set(std::uint32_t id, const it_read_set& reads) {
  bpf_map_update_elem(bpf_map__fd(skeleton_->maps.read_sets), &id, &reads, BPF_ANY);
}

void BpfTracer::set_type_use(std::string_view name, std::uint32_t use) {
  it_type_name key{};
  name.copy(key.text, sizeof key.text - 1);
  bpf_map_update_elem(bpf_map__fd(skeleton_->maps.type_names), &key, &use, BPF_ANY);
}

void BpfTracer::set_verdict(const it_object& object, std::uint32_t verdict) {
  bpf_map_update_elem(bpf_map__fd(skeleton_->maps.known_objects), &object, &verdict, BPF_ANY);
}

void BpfTracer::set_enabled(bool enabled) {
  skeleton_->bss->state.enabled_ns = monotonic_ns();
  std::atomic_ref(skeleton_->bss->state.enabled).store(enabled ? 1 : 0);
}

it_state BpfTracer::state() const {
  return skeleton_->bss->state;
}

void BpfTracer::set_with_operators(bool wanted) {
  std::atomic_ref(skeleton_->bss->state.with_operators).store(wanted ? 1 : 0);
}

it_hits BpfTracer::hits() const {
  const std::uint32_t only = 0;
  std::vector<it_hits> by_cpu(std::max(libbpf_num_possible_cpus(), 1));
  bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.hits), &only, by_cpu.data());
  it_hits total{};
  for (const it_hits& each : by_cpu) {
    total.count += each.count;
    total.stepped += each.stepped;
    total.cooling_ns += each.cooling_ns;
    total.program_ns += each.program_ns;
  }
  return total;
}

// The kernel does not wait for the lock on the mappings, which another of the tracer's threads may hold.
std::optional<it_real_file> BpfTracer::real_file(const Fd& file) {
  constexpr int kAttempts = 1000;
  void* const address = ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) {
    return std::nullopt;
  }
  bpf_test_run_opts run{};
  run.sz = sizeof run;
  run.ctx_in = static_cast<const void*>(&address);
  run.ctx_size_in = sizeof address;
  bool found = false;
  for (int attempt = 0; attempt < kAttempts && !found; ++attempt) {
    found = bpf_prog_test_run_opts(bpf_program__fd(skeleton_->progs.find_real_file), &run) == 0 &&
            run.retval == 0;
    if (!found) {
      std::this_thread::yield();
    }
  }
  ::munmap(address, 1);
  return found ? std::optional(skeleton_->bss->real_file) : std::nullopt;
}

bool BpfTracer::follow(pid_t pid) {
  const it_process process{};
  return bpf_map_update_elem(processes_fd(), &pid, &process, BPF_NOEXIST) == 0 || errno == EEXIST;
}

void BpfTracer::unfollow(pid_t pid) {
  bpf_map_delete_elem(processes_fd(), &pid);
}

void BpfTracer::change_process(pid_t pid, const std::function<void(it_process&)>& change) {
  it_process process{};
  if (bpf_map_lookup_elem(processes_fd(), &pid, &process) == 0) {
    change(process);
    bpf_map_update_elem(processes_fd(), &pid, &process, BPF_EXIST);
  }
}

int BpfTracer::processes_fd() const {
  return bpf_map__fd(skeleton_->maps.processes);
}

int BpfTracer::holds_fd() const {
  return bpf_map__fd(skeleton_->maps.holds);
}

void BpfTracer::release(const it_hold& hold) {
  ::kill(static_cast<pid_t>(hold.pid), SIGCONT);
  bpf_map_delete_elem(holds_fd(), &hold);
}

int BpfTracer::copy_record(void* self, void* data, std::size_t size) {
  auto* tracer = static_cast<BpfTracer*>(self);
  const auto* raw = static_cast<const it_record*>(data);
  Record& record = tracer->drained_->add();
  record.header = raw->header;
  if ((raw->header.flags & IT_HAS_CLOCKS) != 0) {
    size -= sizeof record.clocks;
    std::memcpy(&record.clocks, static_cast<const char*>(data) + size, sizeof record.clocks);
  }
  if (raw->header.kind == IT_RECORD_TOKENS) {
    const auto* tokens = static_cast<const it_token_record*>(data);
    record.runs.assign(tokens->runs, tokens->runs + (tokens->is_partial != 0 ? 0 : tokens->count));
  } else if (size >= offsetof(it_record, directory_inode)) {
    record.values = raw->values;
  }
  if (size == sizeof(it_record) && record.field(IT_PATH)) {
    record.directory_inode = raw->directory_inode;
    record.text.assign(raw->text, ::strnlen(raw->text, sizeof raw->text));
  }
  if (size == offsetof(it_named_record, count) || size == sizeof(it_named_record)) {
    const auto* named = static_cast<const it_named_record*>(data);
    record.name.assign(named->name, ::strnlen(named->name, sizeof named->name));
    record.node.assign(named->node, ::strnlen(named->node, sizeof named->node));
    if (size == sizeof(it_named_record)) {
      record.callers.assign(named->callers, named->callers + named->count);
    }
  }
  if (size == sizeof(it_python_record)) {
    const auto* python = static_cast<const it_python_record*>(data);
    record.python_frames.assign(python->frames, python->frames + python->count);
  }
  // An error is the only way to stop libbpf, which would otherwise never return from a flood.
  return --tracer->room_ == 0 ? -ENOSPC : 0;
}

bool BpfTracer::drain(RecordQueue& records, std::size_t limit) {
  drained_ = &records;
  room_ = limit;
  ring_buffer__consume(ring_.get());
  return room_ == 0;
}

int BpfTracer::copy_gpu_batch(void* self, void* data, std::size_t size) {
  const auto* sender = static_cast<const it_gpu_sender*>(data);
  static_cast<BpfTracer*>(self)->gpu_batch_ = {
      *sender, {reinterpret_cast<const char*>(sender + 1), size - sizeof *sender}};
  return -ENOSPC;
}

std::optional<GpuBatch> BpfTracer::next_gpu_batch() {
  ring_buffer__consume(gpu_ring_.get());
  return std::exchange(gpu_batch_, std::nullopt);
}

std::optional<pid_t> BpfTracer::visible_tid(it_own_thread thread) const {
  pid_t tid = 0;
  return bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.own_threads), &thread, &tid) == 0
             ? std::optional(tid)
             : std::nullopt;
}

int BpfTracer::wake_fd() const {
  return ring_buffer__epoll_fd(ring_.get());
}

}  // namespace infertrace
