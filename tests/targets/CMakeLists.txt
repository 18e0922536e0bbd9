# Programs that the live tests trace. Each takes commands on stdin; see driver.h.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

add_executable(ort_driver ort_driver.cpp)

set(llama_prefix ${INFERTRACE_CACHE}/llama.cpp-9222)
if(EXISTS ${llama_prefix}/.complete)
  add_executable(llama_driver llama_driver.cpp)
  target_include_directories(llama_driver SYSTEM PRIVATE ${llama_prefix}/include)
  target_link_libraries(llama_driver PRIVATE ${llama_prefix}/lib/libllama.so)
  # The libraries bring a newer C++ runtime than the linker's.
  target_link_options(llama_driver PRIVATE LINKER:--allow-shlib-undefined)
endif()

add_library(own_quit_handler SHARED own_quit_handler.cpp)
add_library(callee SHARED callee.cpp)

add_library(subject_code OBJECT subject.cpp)
set_target_properties(subject_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  enable_language(ASM)
  target_sources(subject_code PRIVATE subject_x86_64.S)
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
