# Run by CPack for each package: fills the folder that it packs.
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/notices.cmake")
set(deploy "${CMAKE_CURRENT_LIST_DIR}/../deploy")

function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Naming the component keeps the list of files out of install_manifest.txt.
function(install_project root prefix)
  run("${CMAKE_COMMAND}" -E env "DESTDIR=${root}" "${CMAKE_COMMAND}" --install "${CPACK_INFERTRACE_BUILD}"
      --prefix "${prefix}" --strip --component Unspecified)
  file(REMOVE "${CPACK_INFERTRACE_BUILD}/install_manifest_Unspecified.txt")
endfunction()

function(stage_deb root)
  install_project("${root}" /usr)
  file(COPY "${deploy}/serve.toml" DESTINATION "${root}/etc/infertrace")
  file(RENAME "${root}/usr/share/zsh/site-functions" "${root}/usr/share/zsh/vendor-completions")
  run(gzip -9n "${root}/usr/share/man/man1/infertrace.1")
  write_notices("${root}/usr/share/doc/infertrace")
endfunction()

# Copies what the program and libcurl need into `folder`, and lists the originals in `result`. The C and C++ runtimes
# are left to the host: glibc must match its loader, and Debian's libstdc++ would need a newer glibc than the rest.
function(bundle_libraries program folder result)
  if(NOT CPACK_INFERTRACE_LIBCURL)
    message(FATAL_ERROR "The tarball carries libcurl.so.4, which was not found. Install libcurl4, and run cmake again.")
  endif()
  cmake_path(GET CPACK_INFERTRACE_LIBCURL PARENT_PATH system_folder)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" LIBRARIES "${CPACK_INFERTRACE_LIBCURL}"
       RESOLVED_DEPENDENCIES_VAR libraries DIRECTORIES "${system_folder}"
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so")
  list(APPEND libraries "${CPACK_INFERTRACE_LIBCURL}")
  file(MAKE_DIRECTORY "${folder}")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${folder}/${name}")
  endforeach()
  set(${result} "${libraries}" PARENT_SCOPE)
endfunction()

function(stage_tarball root)
  find_program(patchelf patchelf)
  if(NOT patchelf)
    message(FATAL_ERROR "The tarball needs patchelf to set the program's library path. Install the package patchelf.")
  endif()
  install_project("${root}" /)
  # Its place is not known, so the unit names the program without a path.
  file(COPY_FILE "${deploy}/infertrace.service" "${root}/lib/systemd/system/infertrace.service")
  bundle_libraries("${root}/bin/infertrace" "${root}/lib/infertrace/bundled" libraries)
  # Unlike a RUNPATH, an RPATH also holds for the libraries' own libraries. Unlike LD_LIBRARY_PATH, no child gets it.
  run("${patchelf}" --force-rpath --set-rpath "$ORIGIN/../lib/infertrace/bundled" "${root}/bin/infertrace")
  write_notices("${root}/share/doc/infertrace" ${libraries})
endfunction()

# Not CMAKE_INSTALL_PREFIX, which for a .deb is the host's real prefix.
set(root "${CPACK_TEMPORARY_DIRECTORY}")
if(NOT root MATCHES "/_CPack_Packages/")
  message(FATAL_ERROR "'${root}' is not a staging folder of CPack's. Run this script through cpack.")
endif()
if(CPACK_GENERATOR STREQUAL "DEB")
  stage_deb("${root}")
else()
  stage_tarball("${root}")
endif()
# Whatever the builder's umask, since the agents are loaded by other users' processes.
run(chmod -R u=rwX,go=rX "${root}")
