// Each target takes any bytes, and aborts if what is made of them breaks a promise. Its inputs are in the
// folder corpus/NAME, and main.cpp gives it that name.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace infertrace::fuzz {

void elf(std::string_view input);
void eh_frame(std::string_view input);
void exits_x86_64(std::string_view input);
void exits_arm64(std::string_view input);

void maps(std::string_view input);
void perf_map(std::string_view input);
void symbol_name(std::string_view input);
void jvm_reply(std::string_view input);
void catalog(std::string_view input);
void config(std::string_view input);

void gpu_batches(std::string_view input);
void gpu_analysis(std::string_view input);
void java_messages(std::string_view input);

void recording(std::string_view input);
void recording_file(std::string_view input);

inline void check(bool holds, const char* promise) {
  if (!holds) {
    std::fprintf(stderr, "Broken promise: %s\n", promise);
    std::abort();
  }
}

// Takes fewer bytes if there are no more.
inline std::string_view take_bytes(std::string_view& input, std::size_t count) {
  const std::string_view taken = input.substr(0, count);
  input.remove_prefix(taken.size());
  return taken;
}

// What the input lacks is zero.
template <typename Plain>
Plain take_value(std::string_view& input) {
  Plain value{};
  take_bytes(input, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace infertrace::fuzz
