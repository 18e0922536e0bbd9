// The tracer's own standard streams.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/result.h"

namespace infertrace {

// Fails if stdout is closed. Either way descriptors 0 to 2 are open afterwards, so that no file of ours can
// take their place.
Result<> secure_standard_streams();

// One line on stderr, made safe for a terminal.
void print_note(std::string_view message);
// Between these the screen is in use, and notes wait.
void hold_notes();
void release_notes();
void print_error(const Error& error);

Result<> print_result(std::string_view text);
Error output_error(std::string_view destination, int code);

// The terminal's width, else COLUMNS, else no limit to speak of.
std::size_t output_width(int fd);
bool wants_colour(int fd);

}  // namespace infertrace
