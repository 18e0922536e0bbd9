# Programs that the live tests trace. Each takes commands on stdin; see driver.h.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

add_executable(ort_driver ort_driver.cpp)

# A driver for a runtime in the cache, if that has been fetched. The libraries may bring a newer C++ runtime than
# the linker's, and GNU ld takes half a minute to read TensorFlow's.
function(add_driver name prefix)
  if(EXISTS ${prefix})
    add_executable(${name} ${name}.cpp)
    target_include_directories(${name} SYSTEM PRIVATE ${prefix}/include)
    target_compile_options(${name} PRIVATE -O0 -g0)
    list(TRANSFORM ARGN PREPEND ${prefix}/)
    target_link_libraries(${name} PRIVATE ${ARGN})
    target_link_options(${name} PRIVATE -B/usr/lib/llvm-19/bin -fuse-ld=lld LINKER:--allow-shlib-undefined)
  endif()
endfunction()
set(packages ${INFERTRACE_CACHE}/frameworks/lib/python3.11/site-packages)
add_driver(llama_driver ${INFERTRACE_CACHE}/llama.cpp-9222 lib/libllama.so)
add_driver(whisper_driver ${INFERTRACE_CACHE}/whisper.cpp-1.8.3 lib/libwhisper.so)
add_driver(torchscript_driver ${packages}/torch lib/libtorch_cpu.so lib/libc10.so)
add_driver(tensorflow_c_driver ${packages}/tensorflow libtensorflow_cc.so.2 libtensorflow_framework.so.2)

add_library(own_quit_handler SHARED own_quit_handler.cpp)
add_library(callee SHARED callee.cpp)

add_library(subject_code OBJECT subject.cpp)
set_source_files_properties(subject.cpp PROPERTIES COMPILE_OPTIONS -fstack-protector)
set_target_properties(subject_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
enable_language(ASM)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(subject_code PRIVATE subject_x86_64.S)
else()
  target_sources(subject_code PRIVATE subject_arm64.S)
  # As newer distributions build everything.
  target_compile_options(subject_code PRIVATE -mbranch-protection=standard)
endif()

# The same library as other toolchains would make it.
function(add_subject name)
  add_library(${name} SHARED $<TARGET_OBJECTS:subject_code>)
  target_link_libraries(${name} PRIVATE callee)
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/subject.map ${ARGN})
endfunction()
add_subject(subject)
add_subject(subject_stripped -s)
add_subject(subject_lld -B/usr/lib/llvm-19/bin -fuse-ld=lld)
add_subject(subject_static_unwinder -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)

add_executable(subject_driver subject_driver.cpp)
set_target_properties(subject_driver PROPERTIES ENABLE_EXPORTS ON)
target_compile_options(subject_driver PRIVATE -fno-pie)
target_link_options(subject_driver PRIVATE -no-pie)
