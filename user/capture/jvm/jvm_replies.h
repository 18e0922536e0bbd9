// Reads what a JVM says about itself, over its attach socket and in its counters. None of it is trusted.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace infertrace {

constexpr std::size_t kMaxAttachReplyBytes = 1U << 20;

// The text of "STATUS\nTEXT", if the status is that of a success. An error speaks of the JVM as "it".
Result<std::string> attach_reply_text(std::string_view command, std::string_view reply);

// For the text of a reply to `load`.
Result<> check_agent_loaded(std::string_view text);

// For the text of a reply to VM.version, which ends in a line such as "JDK 17.0.15". 0 if it names none.
int jdk_release(std::string_view text);

// The first letter of a text counter, among those that the JVM shares with jstat.
std::optional<char> first_letter_of_counter(std::string_view counters, std::string_view name);

}  // namespace infertrace
