// Uses whisper.cpp through its C API.
//   load NAME PATH | run NAME COUNT SAMPLES AUDIO_CONTEXT | release NAME
#include <whisper.h>

#include "driver.h"

namespace {

std::map<std::string, whisper_context*> contexts;

void load(Words& words, Tally& tally) {
  whisper_context*& context = contexts[words.word()];
  whisper_context_params parameters = whisper_context_default_params();
  parameters.use_gpu = false;
  tally.measure(0, [&] {
    context = whisper_init_from_file_with_params(words.rest().c_str(), parameters);
    return context != nullptr;
  });
}

void run(Words& words, Tally& tally) {
  whisper_context* context = contexts.at(words.word());
  const int count = words.number();
  const std::vector<float> samples(words.number());
  whisper_full_params parameters = whisper_full_default_params(WHISPER_SAMPLING_GREEDY);
  parameters.audio_ctx = words.number();
  parameters.n_threads = 1;
  parameters.temperature_inc = 0;
  const auto length = static_cast<int>(samples.size());
  for (int index = 0; index < count; ++index) {
    tally.measure(length, [&] { return whisper_full(context, parameters, samples.data(), length) == 0; });
  }
}

void release(Words& words, Tally& /*tally*/) {
  whisper_free(contexts.at(words.word()));
}

}  // namespace

int main() {
  whisper_log_set([](ggml_log_level /*level*/, const char* /*text*/, void* /*data*/) {}, nullptr);
  return serve({{"load", load}, {"run", run}, {"release", release}});
}
