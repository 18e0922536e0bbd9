# Embeds symbols/runtimes/*.toml in the `symbols` library.
file(GLOB runtime_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/symbols/runtimes/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${runtime_files})
set(entries "")
foreach(path IN LISTS runtime_files)
  file(READ ${path} text)
  cmake_path(GET path FILENAME name)
  string(APPEND entries "    std::pair{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/builtin_runtimes.h @ONLY CONTENT [[
#pragma once
#include <array>
#include <utility>
constexpr std::array kBuiltinRuntimes = {
@entries@};
]])
target_include_directories(symbols SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
