add_subdirectory(targets)
add_subdirectory(gpu)

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

function(infertrace_test_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${INFERTRACE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -O0)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS unit/support/*.cpp)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
infertrace_test_program(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE cli GTest::gmock GTest::gtest_main rapidcheck)

# tools/sanitize.sh builds the rest, with clang.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
infertrace_test_program(fuzzer EXCLUDE_FROM_ALL ${fuzz_sources} ${support_sources})
target_link_libraries(fuzzer PRIVATE cli PkgConfig::zstd)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# Naming the few files of the upper layers spares ThreadSanitizer's build those layers.
file(GLOB thread_sources CONFIGURE_DEPENDS unit/threads/*.cpp)
infertrace_test_program(thread_tests EXCLUDE_FROM_ALL ${thread_sources} ../user/capture/link_closer.cpp
                        ../user/cli/control_socket.cpp ../user/sinks/output_queue.cpp)
target_link_libraries(thread_tests PRIVATE recording metrics GTest::gtest_main)
