cmake_minimum_required(VERSION 3.25)
project(infertrace VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(INFERTRACE_TESTS "Build the tests and their target programs" ON)
option(INFERTRACE_UNITY "Compile each layer as one unit; turn it off for quick rebuilds of single files" ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected REQUIRED)
find_package(tomlplusplus REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=1.1)
find_path(PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(curses REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(network REQUIRED IMPORTED_TARGET libmicrohttpd zlib)
pkg_check_modules(curl_headers REQUIRED libcurl)
pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libelf libdw)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# GCC clears a struct of a few hundred bytes with `rep stos`, which is slow to start, and each call takes several.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-mstringop-strategy=libcall>)
endif()

# One library for each folder, made of all its sources and linked to the layers below it. Most of a file's time
# goes into the standard headers, so a layer is compiled as one unit: its private names must all differ.
function(infertrace_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${INFERTRACE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

infertrace_layer(base user/base PUBLIC fmt::fmt tl::expected Threads::Threads)
target_include_directories(base PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/user)
infertrace_layer(symbols symbols PUBLIC base PRIVATE PkgConfig::elfutils ${ZYDIS_LIBRARY} tomlplusplus::tomlplusplus)
# The shared C++ library hides the demangler that can be stopped. It comes first, so that nothing else is taken
# from the static one.
target_link_libraries(symbols PRIVATE stdc++ supc++)
include(cmake/embed_runtimes.cmake)

# An agent stays in a JVM for good, so any change to it or to its contract makes it another version.
file(GLOB java_agent_files CONFIGURE_DEPENDS user/agents/java/* bpf/abi.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${java_agent_files})
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${java_agent_files} OUTPUT_VARIABLE java_agent_text)
string(SHA1 java_agent_version "${java_agent_text}")
string(SUBSTRING ${java_agent_version} 0 12 java_agent_version)
target_compile_definitions(symbols PUBLIC JAVA_AGENT_VERSION="${java_agent_version}")

infertrace_layer(model user/model PUBLIC base)
infertrace_layer(capture user/capture PUBLIC model symbols PRIVATE PkgConfig::libbpf)
include(cmake/bpf_skeleton.cmake)
infertrace_layer(analysis user/analysis PUBLIC model)
infertrace_layer(recording user/recording PUBLIC analysis PRIVATE PkgConfig::zstd)
infertrace_layer(sinks user/sinks PUBLIC analysis nlohmann_json::nlohmann_json)
infertrace_layer(metrics user/metrics PUBLIC analysis PRIVATE PkgConfig::network ${CMAKE_DL_LIBS})
infertrace_layer(cli user/cli PUBLIC capture recording sinks metrics
                 PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus PkgConfig::curses)
# The macros of curses must not reach other files, and CLI11 is slow to compile.
set_source_files_properties(user/cli/terminal.cpp user/cli/options.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(cli PUBLIC INFERTRACE_VERSION="${PROJECT_VERSION}")

add_executable(infertrace user/cli/main.cpp)
target_link_libraries(infertrace PRIVATE cli)
add_subdirectory(user/agents/java)
add_subdirectory(user/agents/cupti)
include(cmake/packaging.cmake)

if(INFERTRACE_TESTS)
  add_subdirectory(tests)
endif()
