// The protocol of the test targets: one command on each line of stdin, and one line of JSON in reply, which
// holds the program's own count and clock.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

class Words {
 public:
  explicit Words(const std::string& line) : stream_(line) {}

  std::string word() {
    std::string word;
    stream_ >> word;
    return word;
  }
  int number() { return std::stoi(word()); }
  std::string rest() {
    std::string rest;
    std::getline(stream_ >> std::ws, rest);
    return rest;
  }

 private:
  std::istringstream stream_;
};

struct Tally {
  std::atomic<std::int64_t> calls, errors, items, sum_ns, checksum;

  // `call` returns whether it succeeded. As in infertrace, items and time cover successes only.
  template <typename Call>
  void measure(std::int64_t batch, Call call) {
    const auto start = std::chrono::steady_clock::now();
    const bool ok = call();
    const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
    ++calls;
    errors += ok ? 0 : 1;
    items += ok ? batch : 0;
    sum_ns += ok ? elapsed.count() : 0;
  }
};

inline void on_threads(int count, const std::function<void()>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back(work);
  }
}

inline void reply(const Tally& tally) {
  std::printf("{\"calls\": %ld, \"errors\": %ld, \"items\": %ld, \"sum_ns\": %ld, \"checksum\": %ld}\n",
              tally.calls.load(), tally.errors.load(), tally.items.load(), tally.sum_ns.load(),
              tally.checksum.load());
  std::fflush(stdout);
}

using Commands = std::map<std::string, std::function<void(Words&, Tally&)>>;

// The first reply says that the program is ready.
inline int serve(const Commands& commands) {
  reply({});
  for (std::string line; std::getline(std::cin, line);) {
    Words words(line);
    Tally tally{};
    commands.at(words.word())(words, tally);
    reply(tally);
  }
  return 0;
}
