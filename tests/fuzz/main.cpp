// One libFuzzer program for all the targets. The variable FUZZ_TARGET chooses among them.
#include <cstdint>
#include <map>

#include "tests/fuzz/fuzz_targets.h"

namespace infertrace::fuzz {
namespace {

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets = {{"catalog", catalog},
                                                      {"config", config},
                                                      {"eh_frame", eh_frame},
                                                      {"elf", elf},
                                                      {"exits_arm64", exits_arm64},
                                                      {"exits_x86_64", exits_x86_64},
                                                      {"gpu_analysis", gpu_analysis},
                                                      {"gpu_batches", gpu_batches},
                                                      {"java_messages", java_messages},
                                                      {"jvm_reply", jvm_reply},
                                                      {"maps", maps},
                                                      {"perf_map", perf_map},
                                                      {"recording", recording},
                                                      {"recording_file", recording_file},
                                                      {"symbol_name", symbol_name}};
  const char* name = std::getenv("FUZZ_TARGET");
  const auto found = targets.find(name != nullptr ? name : "");
  if (found == targets.end()) {
    std::fputs("FUZZ_TARGET names no target; set it to the name of a folder in tests/fuzz/corpus\n", stderr);
    std::_Exit(2);
  }
  return found->second;
}

}  // namespace
}  // namespace infertrace::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto kTarget = infertrace::fuzz::chosen_target();
  kTarget({reinterpret_cast<const char*>(data), size});
  return 0;
}
