// Uses TorchScript through libtorch.
//   load NAME PATH | run NAME COUNT BATCH WIDTH
#include <ATen/ops/ones.h>
#include <torch/csrc/jit/serialization/import.h>

#include "driver.h"

namespace {

std::map<std::string, torch::jit::Module> modules;

template <typename Call>
bool succeeds(Call call) {
  try {
    call();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void load(Words& words, Tally& tally) {
  torch::jit::Module& module = modules[words.word()];
  tally.measure(0, [&] { return succeeds([&] { module = torch::jit::load(words.rest()); }); });
}

void run(Words& words, Tally& tally) {
  torch::jit::Module& module = modules.at(words.word());
  const int count = words.number();
  const at::Tensor input = at::ones({words.number(), words.number()});
  for (int index = 0; index < count; ++index) {
    tally.measure(input.size(0), [&] { return succeeds([&] { module.forward({input}); }); });
  }
}

}  // namespace

int main() {
  return serve({{"load", load}, {"run", run}});
}
