#include "capture/fleet/mapping_watch.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <ctime>

#include "capture/kernel_support.h"

namespace infertrace {
namespace {

constexpr std::size_t kDataBytes = 64U << 10;

// PERF_RECORD_MMAP2. The path follows, and the time comes last.
struct MappingRecord {
  perf_event_header header;
  std::uint32_t pid, tid;
  std::uint64_t address, size, offset;
  std::uint32_t major, minor;
  std::uint64_t inode, generation;
  std::uint32_t protection, flags;
};

std::size_t buffer_bytes() {
  return ::getpagesize() + kDataBytes;
}

Fd open_event(int cpu) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = PERF_SAMPLE_TIME;
  attributes.sample_id_all = 1;
  attributes.mmap = 1;
  attributes.mmap2 = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.watermark = 1;
  attributes.wakeup_watermark = 1;
  return Fd(static_cast<int>(::syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::string copy_out(const char* data, std::uint64_t position, std::size_t size) {
  const std::size_t start = position % kDataBytes;
  std::string bytes(data + start, std::min(size, kDataBytes - start));
  return bytes.append(data, size - bytes.size());
}

// A process outside the tracer's pid namespace has the pid 0, and code without a file has no inode.
std::optional<NewMapping> parse(std::string_view bytes) {
  MappingRecord record{};
  NewMapping mapping;
  if (bytes.size() <= sizeof record + sizeof mapping.time_ns) {
    return std::nullopt;
  }
  std::memcpy(&record, bytes.data(), sizeof record);
  std::memcpy(&mapping.time_ns, &bytes[bytes.size() - sizeof mapping.time_ns], sizeof mapping.time_ns);
  if (static_cast<pid_t>(record.pid) <= 0 || record.inode == 0 || (record.flags & MAP_SHARED) != 0) {
    return std::nullopt;
  }
  const std::size_t path_end = std::min(bytes.find('\0', sizeof record), bytes.size());
  constexpr std::size_t kIdentityAt = offsetof(MappingRecord, major);
  mapping.pid = static_cast<pid_t>(record.pid);
  mapping.path = bytes.substr(sizeof record, path_end - sizeof record);
  mapping.file = std::hash<std::string_view>()(bytes.substr(kIdentityAt, path_end - kIdentityAt));
  return mapping;
}

}  // namespace

void MappingWatch::Unmapper::operator()(void* address) const {
  ::munmap(address, buffer_bytes());
}

Result<MappingWatch> MappingWatch::open() {
  MappingWatch watch;
  watch.clock_offset_ns_ = time_namespace_offset_ns();
  for (int cpu = 0; cpu < ::sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    Fd event = open_event(cpu);
    if (!event && errno == ENODEV) {
      continue;
    }
    void* const memory =
        event ? ::mmap(nullptr, buffer_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0)
              : MAP_FAILED;
    if (memory == MAP_FAILED) {
      return fail("cannot watch for new processes: " + errno_text(),
                  "allow perf_event_open in the seccomp filter and raise RLIMIT_MEMLOCK, or name the "
                  "processes with -p");
    }
    watch.buffers_.push_back({std::move(event), std::unique_ptr<void, Unmapper>(memory)});
  }
  return watch;
}

bool MappingWatch::read(const std::function<void(const NewMapping&)>& visit) {
  bool is_whole = true;
  for (const Buffer& buffer : buffers_) {
    auto* const control = static_cast<perf_event_mmap_page*>(buffer.memory.get());
    const char* const data = static_cast<const char*>(buffer.memory.get()) + ::getpagesize();
    const std::uint64_t head = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
    // The kernel tells of a loss only with the next record, which may be long in coming.
    is_whole &= head - control->data_tail < kDataBytes - (2 * PATH_MAX);
    perf_event_header header{};
    for (std::uint64_t tail = control->data_tail; tail < head; tail += header.size) {
      std::memcpy(&header, data + (tail % kDataBytes), sizeof header);
      const std::string bytes = copy_out(data, tail, header.size);
      if (auto mapping = header.type == PERF_RECORD_MMAP2 ? parse(bytes) : std::nullopt) {
        mapping->time_ns += clock_offset_ns_;
        visit(*mapping);
      }
      is_whole &= header.type != PERF_RECORD_LOST;
    }
    std::atomic_ref(control->data_tail).store(head, std::memory_order_release);
  }
  return is_whole;
}

std::vector<int> MappingWatch::fds() const {
  std::vector<int> fds;
  fds.reserve(buffers_.size());
  for (const Buffer& buffer : buffers_) {
    fds.push_back(buffer.event.get());
  }
  return fds;
}

}  // namespace infertrace
