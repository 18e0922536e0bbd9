// Typed reads of another process's memory, which come back short where it is not mapped.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "capture/proc.h"

namespace infertrace {

constexpr std::uint64_t kWord = sizeof(std::uint64_t);

inline std::vector<std::uint64_t> read_words(pid_t pid, std::uint64_t address, std::size_t count) {
  std::vector<std::uint64_t> words(count);
  words.resize(read_memory(pid, address, std::as_writable_bytes(std::span(words))) / sizeof(std::uint64_t));
  return words;
}

// Zero if it cannot be read.
inline std::uint64_t read_word(pid_t pid, std::uint64_t address) {
  std::uint64_t word = 0;
  return read_memory(pid, address, std::as_writable_bytes(std::span(&word, 1))) == kWord ? word : 0;
}

// Empty unless a terminator comes within `max_length` bytes, with no control character before it.
inline std::optional<std::string> read_text(pid_t pid, std::uint64_t address, std::size_t max_length) {
  std::string text(max_length + 1, '\0');
  text.resize(read_memory(pid, address, std::as_writable_bytes(std::span(text))));
  const auto end = std::ranges::find_if(text, [](unsigned char byte) { return byte < ' '; });
  if (end == text.end() || *end != '\0') {
    return std::nullopt;
  }
  return std::string(text.begin(), end);
}

inline bool could_be_pointer(std::uint64_t word) {
  return word >= (1U << 16) && word < (1ULL << 56) && word % sizeof(std::uint64_t) == 0;
}

struct StdString {
  std::string text;
  std::uint64_t object_bytes = 0;  // of the std::string itself
};

// Empty unless what lies at `address` has the layout of one.
std::optional<StdString> read_std_string(pid_t pid, std::uint64_t address);

}  // namespace infertrace
