# The JVM agent: a native library with its Java classes and ASM inside. It is left out, and --java says so,
# unless there is a JDK and INFERTRACE_ASM names a folder with the jars of asm and asm-tree.
find_package(Java COMPONENTS Development QUIET)
set(INFERTRACE_ASM "${INFERTRACE_CACHE}/asm-9.9.1" CACHE PATH "A folder with the jars of asm and asm-tree")
file(GLOB asm_jars ${INFERTRACE_ASM}/*.jar)
if(NOT Java_FOUND OR NOT asm_jars)
  message(STATUS "Building without the JVM agent")
  return()
endif()
file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
cmake_path(GET javac PARENT_PATH jdk_bin)

file(GLOB java_sources CONFIGURE_DEPENDS *.java)
string(JOIN ":" class_path ${asm_jars})
list(TRANSFORM asm_jars PREPEND "COMMAND;${CMAKE_COMMAND};-E;tar;xf;" OUTPUT_VARIABLE unpack_asm)
add_custom_command(
  OUTPUT rewriter.jar
  COMMAND ${javac} --release 8 -Xlint:all,-options,-classfile -Werror -cp ${class_path} -d . ${java_sources}
  ${unpack_asm}
  COMMAND ${CMAKE_COMMAND} -E tar cf rewriter.jar --format=zip infertrace org
  DEPENDS ${java_sources} ${asm_jars})
set_source_files_properties(agent.c PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/rewriter.jar)

function(add_java_agent name version)
  add_library(${name} MODULE agent.c marker.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} SYSTEM PRIVATE ${jdk_bin}/../include ${jdk_bin}/../include/linux)
  target_compile_definitions(${name} PRIVATE AGENT_VERSION=${version} CLASSES="${CMAKE_CURRENT_BINARY_DIR}")
  target_compile_options(${name} PRIVATE -O2 -fvisibility=hidden -Wno-unused-parameter)
  # The JVM keeps calling into it, whatever becomes of a later attach.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
endfunction()

add_java_agent(infertrace-java ${java_agent_version})
set_target_properties(infertrace-java PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(infertrace infertrace-java)
install(TARGETS infertrace-java DESTINATION lib/infertrace)

if(INFERTRACE_TESTS)
  add_java_agent(other-version-java other)
  add_dependencies(other-version-java infertrace-java)
  set_target_properties(other-version-java PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/targets)
endif()
