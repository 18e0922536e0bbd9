# Compiles bpf/*.bpf.c and gives the `capture` library their skeletons.
find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(bpf_arch arm64)
else()
  set(bpf_arch x86)
endif()

file(GLOB bpf_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bpf/*)
foreach(name tracer signal_handler)
  set(bpf_object ${PROJECT_BINARY_DIR}/generated/${name}.bpf.o)
  set(bpf_skeleton ${PROJECT_BINARY_DIR}/generated/${name}.skel.h)
  add_custom_command(
    OUTPUT ${bpf_skeleton}
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Werror -D__TARGET_ARCH_${bpf_arch}
            -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -c ${PROJECT_SOURCE_DIR}/bpf/${name}.bpf.c
            -o ${bpf_object}.full
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${bpf_object} ${bpf_object}.full
    COMMAND ${BPFTOOL} gen skeleton ${bpf_object} name ${name}_bpf > ${bpf_skeleton}
    DEPENDS ${bpf_sources})
  target_sources(capture PRIVATE ${bpf_skeleton})
endforeach()
target_include_directories(capture SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
