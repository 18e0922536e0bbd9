# Stand-ins for the parts of CUDA that need a GPU, and the program that uses them.
if(NOT CUPTI_INCLUDE)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

add_library(cupti_double MODULE cupti_double.cpp)
target_include_directories(cupti_double SYSTEM PRIVATE ${CUPTI_INCLUDE})
add_library(cuda_double MODULE cuda_double.c)
add_executable(gpu_driver gpu_driver.cpp)
target_include_directories(gpu_driver PRIVATE ../targets)
