// The loaded BPF object: its programs, its maps and its ring.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "capture/kernel_support.h"
#include "capture/record_queue.h"

struct tracer_bpf;
struct ring_buffer;

namespace infertrace {

struct TracerOptions {
  bool follow_children = true;
  bool hold = false;  // stop a process whenever it has code to be probed
  bool gpu = false;
  it_discovery discovery = IT_GIVEN;
};

class BpfTracer {
 public:
  static Result<std::unique_ptr<BpfTracer>> load(TracerOptions options);
  BpfTracer() = default;
  BpfTracer(const BpfTracer&) = delete;
  BpfTracer& operator=(const BpfTracer&) = delete;

  AttachMethod attach_method() const { return attach_method_; }
  // A program is loaded for one way of attaching, so there are two copies where both ways work.
  int site_program(AttachMethod method) const;

  void set_site(std::uint32_t id, const it_site& site);
  void set_read_set(std::uint32_t id, const it_read_set& reads);
  void set_type_use(std::string_view name, std::uint32_t use);
  void set_verdict(const it_object& object, std::uint32_t verdict);
  void set_enabled(bool enabled);
  it_state state() const;
  void set_with_operators(bool wanted);
  it_hits hits() const;
  std::optional<it_real_file> real_file(const Fd& file);

  // Returns false if the map of processes is full.
  bool follow(pid_t pid);
  void unfollow(pid_t pid);
  // Does nothing unless the process is followed.
  void change_process(pid_t pid, const std::function<void(it_process&)>& change);
  // Lets a held process go on.
  void release(const it_hold& hold);
  int holds_fd() const;
  // No more forks, execs or exits are reported, and no more processes are held at them.
  void stop_following() { lifecycle_links_.clear(); }

  // Appends up to `limit` records. Returns true if it stopped at the limit.
  bool drain(RecordQueue& records, std::size_t limit);
  int wake_fd() const;
  std::optional<GpuBatch> next_gpu_batch();
  // Known for the threads that have made a traced call.
  std::optional<pid_t> visible_tid(it_own_thread thread) const;

 private:
  struct Closer {
    void operator()(tracer_bpf* skeleton) const;
    void operator()(ring_buffer* ring) const;
  };

  int processes_fd() const;
  Result<> attach_lifecycle(TracerOptions options);
  static int copy_record(void* self, void* data, std::size_t size);

  static int copy_gpu_batch(void* self, void* data, std::size_t size);

  std::unique_ptr<tracer_bpf, Closer> skeleton_;
  std::unique_ptr<ring_buffer, Closer> ring_;
  std::unique_ptr<ring_buffer, Closer> gpu_ring_;
  std::optional<GpuBatch> gpu_batch_;
  std::vector<Fd> lifecycle_links_;
  AttachMethod attach_method_ = AttachMethod::Multi;
  RecordQueue* drained_ = nullptr;
  std::size_t room_ = 0;
};

}  // namespace infertrace
