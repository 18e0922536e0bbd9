#include "capture/jvm/jvm_replies.h"

#include <fmt/core.h>

#include <cstdint>
#include <cstring>

#include "base/text.h"

namespace infertrace {
namespace {

// The line goes into a warning, and so into every summary.
std::string quoted_line(std::string_view text) {
  constexpr std::size_t kMaxQuotedBytes = 300;
  return std::string(first_line(text).substr(0, kMaxQuotedBytes));
}

}  // namespace

Result<std::string> attach_reply_text(std::string_view command, std::string_view reply) {
  if (reply.size() > kMaxAttachReplyBytes) {
    return fail(fmt::format("its reply to '{}' is longer than {} bytes", command, kMaxAttachReplyBytes),
                "check that it is a HotSpot JVM");
  }
  if (reply.empty()) {
    return fail(fmt::format("it hung up without a reply to '{}'", command), "try again");
  }
  const std::size_t newline = reply.find('\n');
  const std::string_view text = newline == std::string_view::npos ? "" : reply.substr(newline + 1);
  if (!reply.starts_with("0\n")) {
    return fail(fmt::format("it refused '{}': {}", command, quoted_line(text)), "see its own options");
  }
  return std::string(text);
}

// JDK 25 gives a failed load the status of a success, so the text decides.
Result<> check_agent_loaded(std::string_view text) {
  if (first_line(text) != "return code: 0") {
    return fail("it did not take the agent: " + quoted_line(text), "see its own options");
  }
  return {};
}

int jdk_release(std::string_view text) {
  constexpr std::string_view kLabel = "\nJDK ";
  const std::size_t at = text.rfind(kLabel);
  if (at == std::string_view::npos) {
    return 0;
  }
  const std::string_view version = text.substr(at + kLabel.size());
  return parse_integer<std::uint16_t>(version.substr(0, version.find_first_of(".\n"))).value_or(0);
}

// An entry's header comes just before its name, and ends with the offset of its value.
std::optional<char> first_letter_of_counter(std::string_view counters, std::string_view name) {
  constexpr std::size_t kHeaderBytes = 20;
  const std::size_t name_at = counters.find(name);
  if (name_at == std::string_view::npos || name_at < kHeaderBytes) {
    return std::nullopt;
  }
  std::uint32_t offset = 0;
  std::memcpy(&offset, counters.data() + name_at - sizeof offset, sizeof offset);
  const std::size_t value_at = name_at - kHeaderBytes + offset;
  return value_at < counters.size() && counters[value_at] != '\0' ? std::optional(counters[value_at])
                                                                  : std::nullopt;
}

}  // namespace infertrace
