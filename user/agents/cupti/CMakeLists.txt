# The CUPTI agent. It is left out, and --gpu says so, unless CUPTI's headers are found. It links to no library of
# NVIDIA's.
find_path(CUPTI_INCLUDE cupti_activity.h HINTS ${INFERTRACE_CACHE}/cupti-13.5.76/nvidia/cu13/include
          PATHS /usr/local/cuda/include)
if(NOT CUPTI_INCLUDE)
  message(STATUS "Building without the CUPTI agent")
  return()
endif()

add_library(infertrace-cupti MODULE agent.c batches.c buffers.c collection.c library.c)
target_include_directories(infertrace-cupti PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(infertrace-cupti SYSTEM PRIVATE ${CUPTI_INCLUDE})
target_compile_definitions(infertrace-cupti PRIVATE _GNU_SOURCE)
target_compile_options(infertrace-cupti PRIVATE -O2 -fvisibility=hidden -Wno-unused-parameter)
# CUPTI keeps pointers into it. Before glibc 2.34, dlopen and the threads are in libraries of their own.
target_link_options(infertrace-cupti PRIVATE LINKER:-z,nodelete,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0)
set_target_properties(infertrace-cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(infertrace infertrace-cupti)
install(TARGETS infertrace-cupti DESTINATION lib/infertrace)
