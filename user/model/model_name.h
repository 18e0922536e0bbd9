// A model's name depends on its path alone, so that it is the same in every run and on every host.
#pragma once

#include <string>
#include <string_view>

namespace infertrace {

// The file's base name, with as many parent folders as it takes to get past generic ones:
// "/models/resnet/1/model.onnx" gives "resnet/1/model.onnx".
std::string model_name(std::string_view path);

}  // namespace infertrace
