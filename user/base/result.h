// The project's one error type. An error says what failed and why; its hint says what to do.
#pragma once

#include <cerrno>
#include <cstdint>
#include <string>
#include <system_error>
#include <tl/expected.hpp>
#include <utility>

namespace infertrace {

// Decides the exit code.
enum class ErrorKind : std::uint8_t { Failure, Usage, Busy, Denied, CommandNotRunnable, CommandNotFound };

struct Error {
  std::string message;
  std::string hint;
  ErrorKind kind = ErrorKind::Failure;
};

template <typename T = void>
struct [[nodiscard]] Result : tl::expected<T, Error> {
  using tl::expected<T, Error>::expected;
};

inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected<Error>(std::move(error));
}

inline tl::unexpected<Error> fail(std::string message, std::string hint = {},
                                  ErrorKind kind = ErrorKind::Failure) {
  return fail(Error{std::move(message), std::move(hint), kind});
}

inline std::string errno_text(int code = errno) {
  return std::generic_category().message(code);
}

namespace detail {
template <typename T>
T unwrap(Result<T>&& result) {
  return *std::move(result);
}
inline void unwrap(Result<void>&& /*result*/) {}
}  // namespace detail

}  // namespace infertrace

// Yields a Result's value, or returns its error from the calling function.
#define TRY(...)                                           \
  ({                                                       \
    auto tried = (__VA_ARGS__);                            \
    if (!tried) {                                          \
      return ::infertrace::fail(std::move(tried.error())); \
    }                                                      \
    ::infertrace::detail::unwrap(std::move(tried));        \
  })
