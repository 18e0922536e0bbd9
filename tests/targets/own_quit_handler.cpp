// A native library that takes SIGQUIT over from the JVM which loads it, and shuts down on it.
#include <csignal>
#include <cstdlib>

namespace {

[[gnu::constructor]] void take_over() {
  std::signal(SIGQUIT, [](int /*signal*/) { std::_Exit(1); });
}

}  // namespace
