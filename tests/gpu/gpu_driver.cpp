// Loads the CUDA driver that its argument names, and plays scripts of inferences and GPU work against the
// CUPTI double. scripts.py describes them.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <fstream>
#include <mutex>
#include <set>
#include <utility>

#include "device.h"
#include "driver.h"

extern "C" [[gnu::noipa]] int player_infer(const char* /*model*/, long /*items*/,
                                           const std::function<void()>& body) {
  body();
  return 0;
}

namespace {

using Clock = std::chrono::steady_clock;

std::int64_t now_ns() {
  return Clock::now().time_since_epoch().count();
}

void wait_until(std::int64_t time_ns) {
  if (time_ns > now_ns() + 300'000) {
    std::this_thread::sleep_until(Clock::time_point(std::chrono::nanoseconds(time_ns - 200'000)));
  }
  while (now_ns() < time_ns) {
  }
}

// Null unless the agent has loaded the double.
template <typename Function>
Function* find_in_double(const char* name) {
  const char* path = std::getenv("INFERTRACE_CUPTI");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

using Happen = decltype(double_happen);

Happen* find_happen() {
  Happen* happen = find_in_double<Happen>("double_happen");
  return happen != nullptr ? happen : +[](const DeviceEvent& /*event*/) {};
}

// The steps run in their order, each on its own thread and no earlier than its time.
class Player {
 public:
  explicit Player(const std::string& path) {
    // CUPTI's names last as long as the process.
    static auto& names = *new std::set<std::string>();
    std::ifstream file(path);
    Step step;
    DeviceEvent& event = step.event;
    for (std::string name; file >> step.thread >> step.at_ns >> step.verb >> event.correlation >>
                               event.start_ns >> event.duration_ns >> event.device >> event.stream >>
                               event.detail >> event.bytes &&
                           std::getline(file >> std::ws, name);) {
      event.name = names.insert(name).first->c_str();
      own_steps_[step.thread].push_back(steps_.size());
      steps_.push_back(step);
    }
  }

  void play() {
    happen_({.what = Happening::Hold, .detail = 1});
    start_ns_ = now_ns() + 10'000'000;
    std::vector<std::jthread> threads;
    threads.reserve(own_steps_.size());
    for (auto& [id, own] : own_steps_) {
      threads.emplace_back([this, &own] {
        auto next = own.cbegin();
        run(next, own.cend());
      });
    }
    threads.clear();
    send_work();
    wait_until(end_ns_);
    happen_({.what = Happening::Hold, .detail = holds_ ? 1U : 0U});
  }

 private:
  struct Step {
    long thread = 0;
    std::int64_t at_ns = 0;
    std::string verb;
    DeviceEvent event;
  };
  using Cursor = std::vector<std::size_t>::const_iterator;

  void await_turn(std::size_t index) {
    std::unique_lock lock(mutex_);
    turn_changed_.wait(lock, [&] { return turn_ == index; });
    wait_until(start_ns_ + steps_[index].at_ns);
    lag_ns_ = std::max(lag_ns_, now_ns() - start_ns_ - steps_[index].at_ns);
  }

  void pass_turn() {
    const std::lock_guard lock(mutex_);
    ++turn_;
    turn_changed_.notify_all();
  }

  // Returns at the end of the thread or, still holding the turn, of an inference.
  void run(Cursor& next, Cursor end) {
    while (next != end) {
      await_turn(*next);
      const Step& step = steps_[*next++];
      if (step.verb == "end") {
        return;
      }
      if (step.verb == "begin") {
        player_infer(step.event.name, 1, [&] {
          pass_turn();
          run(next, end);
        });
      } else {
        perform(step);
      }
      pass_turn();
    }
  }

  void perform(const Step& step) {
    static const std::map<std::string, Happening> kVerbs = {
        {"runtime", Happening::Runtime},   {"driver", Happening::Driver}, {"kernel", Happening::Kernel},
        {"copy", Happening::Copy},         {"memset", Happening::Memset}, {"wait", Happening::Wait},
        {"allocate", Happening::Allocate}, {"free", Happening::Free},     {"hold", Happening::Hold},
        {"drop", Happening::Drop},         {"fatal", Happening::Fatal},   {"spread", Happening::Spread}};
    if (step.verb == "send") {
      send_work();
      return;
    }
    DeviceEvent event = step.event;
    event.what = kVerbs.at(step.verb);
    if (event.what >= Happening::Kernel && event.what <= Happening::Memset) {
      work_.push_back(event);
      return;
    }
    holds_ = event.what == Happening::Hold ? event.detail != 0 : holds_;
    event.start_ns = now_ns();
    happen_(event);
  }

  // If the player fell far behind, all the work moves by as much, so that none comes long before its launch.
  void send_work() {
    const std::int64_t origin_ns = start_ns_ + (lag_ns_ > 20'000'000 ? lag_ns_ : 0);
    for (DeviceEvent event : std::exchange(work_, {})) {
      event.start_ns = event.start_ns >= 0 ? origin_ns + event.start_ns : 0;
      end_ns_ = std::max(end_ns_, event.start_ns + event.duration_ns);
      happen_(event);
    }
  }

  Happen* happen_ = find_happen();
  std::vector<Step> steps_;
  std::map<long, std::vector<std::size_t>> own_steps_;
  std::vector<DeviceEvent> work_;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  std::size_t turn_ = 0;
  std::int64_t start_ns_ = 0;
  std::int64_t end_ns_ = 0;
  std::int64_t lag_ns_ = 0;
  bool holds_ = false;
};

// Each inference makes 500 launches, and so 1,000 records.
void flood(Words& words, Tally& tally) {
  constexpr int kLaunchKernel = 211;
  static std::uint32_t correlation = 0;
  const std::int64_t period_ns = 1'000'000'000'000 / words.number();
  Happen* happen = find_happen();
  const std::int64_t start_ns = now_ns();
  for (int index = 0, count = words.number(); index < count; ++index) {
    wait_until(start_ns + (index * period_ns));
    tally.measure(500, [&] {
      const auto result = player_infer("flood", 1, [&] {
        for (int launch = 0; launch < 500; ++launch) {
          ++correlation;
          const std::int64_t time_ns = now_ns();
          happen({.what = Happening::Runtime,
                  .correlation = correlation,
                  .start_ns = time_ns,
                  .duration_ns = 20,
                  .detail = kLaunchKernel});
          happen({.what = Happening::Kernel,
                  .correlation = correlation,
                  .start_ns = time_ns + 5000,
                  .duration_ns = 20,
                  .name = "_Z4gemmPfi"});
        }
      });
      return result == 0;
    });
  }
  tally.sum_ns = now_ns() - start_ns;
}

int call_cuda(void* driver, const char* name, long second = 0, long third = 0) {
  return reinterpret_cast<int (*)(long, long, long, long, long, long)>(dlsym(driver, name))(0, second, third,
                                                                                            0, 0, 0);
}

void call_driver(void* driver, int inferences) {
  call_cuda(driver, "cuMemAlloc_v2", 1 << 20);
  for (int index = 0; index < inferences; ++index) {
    player_infer("net", 1, [&] {
      call_cuda(driver, "cuMemAlloc_v2", 512);
      call_cuda(driver, "cuMemcpyHtoDAsync_v2", 0, 1000);
      call_cuda(driver, "cuLaunchKernel");
      call_cuda(driver, "cuLaunchKernel");
      call_cuda(driver, "cuGraphLaunch");
      call_cuda(driver, "cuStreamSynchronize");
      call_cuda(driver, "cuMemcpyDtoH_v2", 0, 40);
      call_cuda(driver, "cuMemFree_v2");
    });
  }
}

// Sends the bytes of a file as a batch, as a program that poses as the agent could.
void forge(const std::string& path) {
  std::vector<char> batch(1 << 16);
  std::ifstream(path).read(batch.data(), static_cast<std::streamsize>(batch.size()));
  void* agent = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW | RTLD_NOLOAD);
  reinterpret_cast<void (*)(const char*)>(dlsym(agent, "infertrace_cupti_marker"))(batch.data());
}

}  // namespace

int main(int count, char** arguments) {
  void* driver = count > 1 ? dlopen(arguments[1], RTLD_NOW) : nullptr;
  return serve({
      {"init", [&](Words&, Tally& tally) { tally.checksum = call_cuda(driver, "cuInit"); }},
      {"open",
       [](Words& words, Tally& tally) {
         tally.errors = dlopen(words.word().c_str(), RTLD_NOW) != nullptr ? 0 : 1;
       }},
      {"setenv",
       [](Words& words, Tally&) {
         const std::string name = words.word();
         setenv(name.c_str(), words.word().c_str(), 1);
       }},
      {"play", [](Words& words, Tally&) { Player(words.word()).play(); }},
      {"flood", flood},
      {"call", [&](Words& words, Tally&) { call_driver(driver, words.number()); }},
      {"forge", [](Words& words, Tally&) { forge(words.word()); }},
      {"subscribed",
       [](Words&, Tally& tally) { tally.checksum = find_in_double<int()>("double_is_subscribed")(); }},
      {"fork",
       [](Words&, Tally& tally) {
         if (fork() == 0) {
           std::exit(0);
         }
         int status = 0;
         wait(&status);
         tally.errors = status;
       }},
      {"vanish", [](Words&, Tally&) { _exit(0); }},
  });
}
