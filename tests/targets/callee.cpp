// A second library, for tail calls that cross files.
#include <chrono>

extern "C" long spin(long microseconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < end) {
  }
  return microseconds + 1;
}
