// Runs the SavedModel of tensorflow_driver.py through TensorFlow's C API.
//   load PATH | run COUNT BATCH WIDTH
#include <tensorflow/c/c_api.h>

#include <array>
#include <cstring>

#include "driver.h"

namespace {

TF_Status* status = nullptr;
TF_Graph* graph = nullptr;
TF_Session* session = nullptr;

void load(Words& words, Tally& tally) {
  const char* tag = "serve";
  graph = TF_NewGraph();
  tally.measure(0, [&] {
    session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), nullptr, words.rest().c_str(), &tag, 1,
                                           graph, nullptr, status);
    return session != nullptr;
  });
}

void run(Words& words, Tally& tally) {
  const int count = words.number();
  const std::array<std::int64_t, 2> shape = {words.number(), words.number()};
  TF_Tensor* input = TF_AllocateTensor(TF_FLOAT, shape.data(), 2, shape[0] * shape[1] * sizeof(float));
  std::memset(TF_TensorData(input), 0, TF_TensorByteSize(input));
  const TF_Output from{TF_GraphOperationByName(graph, "serving_default_x"), 0};
  const TF_Output to{TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0};
  for (int index = 0; index < count; ++index) {
    TF_Tensor* output = nullptr;
    tally.measure(shape[0], [&] {
      TF_SessionRun(session, nullptr, &from, &input, 1, &to, &output, 1, nullptr, 0, nullptr, status);
      return TF_GetCode(status) == TF_OK;
    });
    TF_DeleteTensor(output);
  }
  TF_DeleteTensor(input);
}

}  // namespace

int main() {
  status = TF_NewStatus();
  return serve({{"load", load}, {"run", run}});
}
