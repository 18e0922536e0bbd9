// Finds the file of a model whose load was not seen. These rest on private layouts, so each validates what
// it reads and gives nothing rather than a doubtful name.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace infertrace {

// The object's first std::string member, if that looks like a path.
std::optional<std::string> read_first_string(pid_t pid, std::uint64_t object);

// The mapped file that holds the data of the first ggml tensor which the object points to.
std::optional<std::string> read_ggml_mapping(pid_t pid, std::uint64_t object);

// The mapped file that holds the names of the TfLiteTensors which the object points to.
std::optional<std::string> read_mapped_tensor(pid_t pid, std::uint64_t object);

// The .gguf file on the command line, if there is exactly one.
std::optional<std::string> read_gguf_argument(pid_t pid);

}  // namespace infertrace
