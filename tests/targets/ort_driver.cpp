// Uses a libonnxruntime.so through the C API. npm's package has no headers, so the slots are spelled out.
//   ort_driver LIBRARY
//   load NAME HOW PATH | run NAME HOW COUNT BATCH WIDTH THREADS | release NAME
#include <dlfcn.h>

#include <array>
#include <fstream>
#include <future>

#include "driver.h"

namespace {

enum Slot : std::uint16_t {
  CreateEnv = 3,
  CreateSession = 7,
  CreateSessionFromArray = 8,
  Run = 9,
  CreateSessionOptions = 10,
  SetIntraOpNumThreads = 24,
  CreateRunOptions = 39,
  CreateTensorWithData = 49,
  GetTensorMutableData = 51,
  CreateCpuMemoryInfo = 69,
  ReleaseStatus = 93,
  ReleaseSession = 95,
  ReleaseValue = 96,
  RunWithBinding = 133,
  CreateIoBinding = 134,
  ReleaseIoBinding = 135,
  BindInput = 136,
  BindOutputToDevice = 138,
  CreatePrepackedContainer = 166,
  CreateSessionPrepacked = 168,
  CreateSessionFromArrayPrepacked = 169,
  RunAsync = 260,
};

constexpr std::size_t kOne = 1;
const char* const kInput = "x";
const char* const kOutput = "y";

void* const* api;
void* env;
void* memory;
void* run_options;
std::map<std::string, void*> sessions;

template <typename... Arguments>
void* invoke(Slot slot, Arguments... arguments) {
  return reinterpret_cast<void* (*)(Arguments...)>(api[slot])(arguments...);
}

template <typename... Arguments>
bool succeeds(Slot slot, Arguments... arguments) {
  void* status = invoke(slot, arguments...);
  if (status != nullptr) {
    invoke(ReleaseStatus, status);
  }
  return status == nullptr;
}

template <typename... Arguments>
void* create(Slot slot, Arguments... arguments) {
  void* made = nullptr;
  return succeeds(slot, arguments..., &made) ? made : nullptr;
}

void load(Words& words, Tally& tally) {
  void*& session = sessions[words.word()];
  const std::string how = words.word();
  const std::string path = words.rest();
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  const std::string bytes = content.str();
  void* options = create(CreateSessionOptions);
  // RunAsync needs a pool to run on.
  succeeds(SetIntraOpNumThreads, options, how == "pooled" ? 2 : 1);
  void* weights = create(CreatePrepackedContainer);
  tally.measure(0, [&] {
    if (how == "bytes") {
      session = create(CreateSessionFromArray, env, bytes.data(), bytes.size(), options);
    } else if (how == "prepacked") {
      session = create(CreateSessionPrepacked, env, path.c_str(), options, weights);
    } else if (how == "prepacked_bytes") {
      session = create(CreateSessionFromArrayPrepacked, env, bytes.data(), bytes.size(), options, weights);
    } else {
      session = create(CreateSession, env, path.c_str(), options);
    }
    return session != nullptr;
  });
}

bool run_async(void* session, void* input, void** output) {
  std::promise<bool> done;
  const auto callback = +[](void* promise, void** /*outputs*/, std::size_t /*count*/, void* status) {
    std::promise<bool>(std::move(*static_cast<std::promise<bool>*>(promise))).set_value(status == nullptr);
  };
  std::future<bool> result = done.get_future();
  return succeeds(RunAsync, session, run_options, &kInput, &input, kOne, &kOutput, kOne, output, callback,
                  &done) &&
         result.get();
}

void run_once(void* session, const std::string& how, std::array<std::int64_t, 2> shape, Tally& tally) {
  std::vector<float> data(shape[0] * shape[1], 0.5F);
  constexpr int kFloat = 1;
  void* input = create(CreateTensorWithData, memory, data.data(), data.size() * sizeof(float), shape.data(),
                       shape.size(), kFloat);
  void* output = nullptr;
  if (how == "binding") {
    void* binding = create(CreateIoBinding, session);
    succeeds(BindInput, binding, kInput, input);
    succeeds(BindOutputToDevice, binding, kOutput, memory);
    tally.measure(shape[0], [&] { return succeeds(RunWithBinding, session, run_options, binding); });
    invoke(ReleaseIoBinding, binding);
  } else if (how == "async") {
    tally.measure(shape[0], [&] { return run_async(session, input, &output); });
  } else {
    // The C API refuses an empty name before it calls the session.
    const char* name = how == "unnamed" ? "" : kInput;
    tally.measure(shape[0], [&] {
      return succeeds(Run, session, run_options, &name, &input, kOne, &kOutput, kOne, &output);
    });
  }
  if (output != nullptr) {
    tally.checksum += *static_cast<std::int32_t*>(create(GetTensorMutableData, output));
    invoke(ReleaseValue, output);
  }
  invoke(ReleaseValue, input);
}

void run(Words& words, Tally& tally) {
  void* session = sessions.at(words.word());
  const std::string how = words.word();
  const int count = words.number();
  const std::array<std::int64_t, 2> shape = {words.number(), words.number()};
  on_threads(words.number(), [&] {
    for (int index = 0; index < count; ++index) {
      run_once(session, how, shape, tally);
    }
  });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  using GetApi = void* const* (*)(std::uint32_t);
  constexpr std::uint32_t kOldestTestedVersion = 14;
  constexpr int kLogOnlyFatal = 4;
  void* get_base = ::dlsym(::dlopen(argv[1], RTLD_NOW), "OrtGetApiBase");
  api = (*reinterpret_cast<GetApi* (*)()>(get_base)())(kOldestTestedVersion);
  env = create(CreateEnv, kLogOnlyFatal, "test");
  memory = create(CreateCpuMemoryInfo, 0, 0);
  run_options = create(CreateRunOptions);
  return serve({{"load", load}, {"run", run}, {"release", [](Words& words, Tally& /*tally*/) {
                                                 invoke(ReleaseSession, sessions.at(words.word()));
                                               }}});
}
