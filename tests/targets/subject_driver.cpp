// Calls the functions of subject.cpp. It is linked at a fixed address, so its own code is a test too.
//   open PATH | close | call NAME COUNT ARGUMENT THREADS | sandbox | map PATH | end_main_thread |
//   exec_from_thread
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

#include "driver.h"

extern "C" __attribute__((noinline)) long in_executable(long value) {
  return value + 2;
}

extern "C" __attribute__((noinline)) int tail_to_libc(long microseconds) {
  return ::usleep(microseconds);
}

namespace {

void* library = RTLD_DEFAULT;
char** arguments;

void open_library(Words& words, Tally& tally) {
  library = ::dlopen(words.rest().c_str(), RTLD_NOW);
  tally.errors = library == nullptr ? 1 : 0;
}

// With 0 threads it calls from the current one.
void call(Words& words, Tally& tally) {
  auto* function = reinterpret_cast<long (*)(long)>(::dlsym(library, words.word().c_str()));
  const int count = words.number();
  const int argument = words.number();
  const auto work = [&] {
    for (int index = 0; index < count; ++index) {
      tally.measure(1, [&] {
        try {
          tally.checksum += function(argument);
          return true;
        } catch (const std::exception&) {
          return false;
        }
      });
    }
  };
  const int threads = words.number();
  threads == 0 ? work() : on_threads(threads, work);
}

// Kills the process at any system call but these.
void sandbox(Words& /*words*/, Tally& tally) {
  std::vector<sock_filter> filter = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const std::uint32_t allowed :
       {SYS_read, SYS_write, SYS_brk, SYS_futex, SYS_clock_gettime, SYS_exit_group}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  tally.errors = ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 ? 0 : 1;
}

// Maps a file or device as code, and an io_uring if the kernel allows one.
void map_oddities(Words& words, Tally& tally) {
  constexpr std::size_t kPage = 4096;
  const int file = ::open(words.rest().c_str(), O_RDONLY);
  tally.errors = ::mmap(nullptr, kPage, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED ? 1 : 0;
  io_uring_params parameters{};
  const auto ring = static_cast<int>(::syscall(SYS_io_uring_setup, 1, &parameters));
  tally.items = ::mmap(nullptr, kPage, PROT_READ, MAP_SHARED, ring, IORING_OFF_SQ_RING) == MAP_FAILED ? 0 : 1;
}

void exec_from_thread(Words& /*words*/, Tally& /*tally*/) {
  on_threads(1, [] { ::execv(arguments[0], arguments); });
}

const Commands& commands();

void end_main_thread(Words& /*words*/, Tally& /*tally*/) {
  std::thread([] { ::_exit(serve(commands())); }).detach();
  ::syscall(SYS_exit, 0);
}

const Commands& commands() {
  static const Commands kCommands = {
      {"open", open_library},
      {"close", [](Words& /*words*/, Tally& /*tally*/) { ::dlclose(library); }},
      {"call", call},
      {"sandbox", sandbox},
      {"map", map_oddities},
      {"exec_from_thread", exec_from_thread},
      {"end_main_thread", end_main_thread}};
  return kCommands;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  arguments = argv;
  return serve(commands());
}
