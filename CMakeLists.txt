cmake_minimum_required(VERSION 3.25)
project(infertrace VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(INFERTRACE_TESTS "Build the tests and their target programs" ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected REQUIRED)
find_package(tomlplusplus REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libelf libdw)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

# One library for each folder, made of all its sources and linked to the layers below it.
function(infertrace_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} ${ARGN})
endfunction()

infertrace_layer(base user/base PUBLIC fmt::fmt tl::expected Threads::Threads)
target_include_directories(base PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/user)
infertrace_layer(symbols symbols PUBLIC base PRIVATE PkgConfig::elfutils ${ZYDIS_LIBRARY} tomlplusplus::tomlplusplus)
include(cmake/embed_runtimes.cmake)
