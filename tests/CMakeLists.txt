add_subdirectory(targets)
add_subdirectory(gpu)

find_package(GTest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ${INFERTRACE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE cli GTest::gmock GTest::gtest_main)
