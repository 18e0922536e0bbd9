# Collects the licence notices of the code by others that a package holds, from the Debian packages that it came from.

# Those whose headers put code into the program.
set(compiled_in libbpf-dev libcli11-dev libexpected-dev libfmt-dev libprotozero-dev libtomlplusplus-dev
                nlohmann-json3-dev)

# A file of a merged /usr may be listed with or without that prefix.
function(find_owner library result)
  file(REAL_PATH "${library}" path)
  string(REGEX REPLACE "^/usr" "" path "${path}")
  execute_process(COMMAND dpkg-query --search "${path}" "/usr${path}" OUTPUT_VARIABLE owners ERROR_QUIET)
  if(NOT owners MATCHES "^([^ ]+): ")
    message(FATAL_ERROR "The licence of ${library} is unknown, since no Debian package owns it. "
                        "Make the packages on Debian, with its libraries.")
  endif()
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

# Copies a package's notice, and the licences that it only refers to. Appends a line to the caller's `index`.
function(add_notice folder what package)
  string(REGEX REPLACE ":.*" "" name "${package}")
  set(notice "/usr/share/doc/${name}/copyright")
  if(NOT EXISTS "${notice}")
    message(FATAL_ERROR "The licence of ${what} is unknown, since ${notice} is missing. Install the package ${name}.")
  endif()
  file(COPY_FILE "${notice}" "${folder}/${name}")
  file(READ "${notice}" text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" references "${text}")
  foreach(path IN LISTS references)
    cmake_path(GET path FILENAME licence)
    if(EXISTS "${path}")
      file(MAKE_DIRECTORY "${folder}/common-licenses")
      file(COPY_FILE "${path}" "${folder}/common-licenses/${licence}")
    endif()
  endforeach()
  execute_process(COMMAND dpkg-query --show "--showformat=\${source:Package}=\${source:Version}" "${package}"
                  OUTPUT_VARIABLE source COMMAND_ERROR_IS_FATAL ANY)
  set(index "${index}${what}: licences/${name}, source ${source}\n" PARENT_SCOPE)
endfunction()

# Writes `copyright` and `licences/` into `folder`. The other arguments are the originals of bundled libraries.
function(write_notices folder)
  file(MAKE_DIRECTORY "${folder}/licences")
  set(index [[
infertrace's own sources have no licence file, and this file grants no licence
to them. It lists the code by others that this package holds, each with its
copyright notice and the Debian source package that `apt-get source` fetches.

]])
  if(EXISTS "${folder}/licences/asm")
    string(APPEND index "ASM, in the JVM agent: licences/asm\n")
  endif()
  foreach(package IN LISTS compiled_in)
    add_notice("${folder}/licences" "compiled in" ${package})
  endforeach()
  foreach(library IN LISTS ARGN)
    find_owner("${library}" package)
    cmake_path(GET library FILENAME name)
    add_notice("${folder}/licences" "${name}" "${package}")
  endforeach()
  file(WRITE "${folder}/copyright" "${index}")
endfunction()
