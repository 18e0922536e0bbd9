// Uses llama.cpp through its C API.
//   load NAME HOW PATH | decode NAME COUNT TOKENS THREADS | encode ... | bad_token ... | release NAME
#include <llama.h>

#include "driver.h"

namespace {

struct Model {
  llama_model* model = nullptr;
  llama_context* context = nullptr;
};

std::map<std::string, Model> models;

llama_context* make_context(llama_model* model) {
  llama_context_params parameters = llama_context_default_params();
  parameters.n_ctx = 256;
  parameters.n_threads = 1;
  parameters.n_threads_batch = 1;
  return llama_init_from_model(model, parameters);
}

void load(Words& words, Tally& tally) {
  Model& loaded = models[words.word()];
  const std::string how = words.word();
  const std::string path = words.rest();
  const char* first_split = path.c_str();
  llama_model_params parameters = llama_model_default_params();
  parameters.n_gpu_layers = 0;
  parameters.use_mmap = how != "no_mmap";
  tally.measure(0, [&] {
    loaded.model = how == "splits" ? llama_model_load_from_splits(&first_split, 1, parameters)
                                   : llama_model_load_from_file(path.c_str(), parameters);
    return loaded.model != nullptr;
  });
  loaded.context = loaded.model != nullptr ? make_context(loaded.model) : nullptr;
}

// One thread uses the context that was made at the load. Several make one each.
Commands::mapped_type runner(std::int32_t (*function)(llama_context*, llama_batch), llama_token token) {
  return [=](Words& words, Tally& tally) {
    const Model& loaded = models.at(words.word());
    const int count = words.number();
    const int length = words.number();
    const int threads = words.number();
    on_threads(threads, [&] {
      llama_context* context = threads == 1 ? loaded.context : make_context(loaded.model);
      std::vector<llama_token> tokens(length, token);
      for (int index = 0; index < count; ++index) {
        llama_memory_clear(llama_get_memory(context), false);
        tally.measure(length,
                      [&] { return function(context, llama_batch_get_one(tokens.data(), length)) == 0; });
      }
      if (threads != 1) {
        llama_free(context);
      }
    });
  };
}

void release(Words& words, Tally& /*tally*/) {
  const Model& loaded = models.at(words.word());
  llama_free(loaded.context);
  llama_model_free(loaded.model);
}

}  // namespace

int main() {
  constexpr llama_token kKnownToken = 7;
  constexpr llama_token kUnknownToken = 1 << 20;
  llama_log_set([](ggml_log_level /*level*/, const char* /*text*/, void* /*data*/) {}, nullptr);
  llama_backend_init();
  return serve({{"load", load},
                {"decode", runner(llama_decode, kKnownToken)},
                {"encode", runner(llama_encode, kKnownToken)},
                {"bad_token", runner(llama_decode, kUnknownToken)},
                {"release", release}});
}
