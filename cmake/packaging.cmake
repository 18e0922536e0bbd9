# What `cmake --install` installs, and the two packages that CPack makes of it. Nothing here runs the program, which
# may be another machine's. It finds the agents in ../lib/infertrace, so the folders under the prefix are fixed.
set(packaging ${PROJECT_SOURCE_DIR}/tools/packaging)
set(deploy ${PROJECT_SOURCE_DIR}/tools/deploy)

string(TIMESTAMP man_page_date "%Y-%m-%d" UTC)
configure_file(${packaging}/infertrace.1.in generated/infertrace.1 @ONLY)

install(TARGETS infertrace DESTINATION bin)
install(FILES ${PROJECT_BINARY_DIR}/generated/infertrace.1 DESTINATION share/man/man1)
install(FILES ${packaging}/completion.bash DESTINATION share/bash-completion/completions RENAME infertrace)
install(FILES ${packaging}/completion.zsh DESTINATION share/zsh/site-functions RENAME _infertrace)
install(FILES ${deploy}/serve.toml ${deploy}/alerts.yaml ${deploy}/dashboard.json DESTINATION share/infertrace)
install(FILES README.md DESTINATION share/doc/infertrace)
install(DIRECTORY docs DESTINATION share/doc/infertrace)
if(TARGET infertrace-java)
  install(FILES ${packaging}/asm-licence.txt DESTINATION share/doc/infertrace/licences RENAME asm)
endif()
install(SCRIPT ${packaging}/install_unit.cmake)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME infertrace-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "infertrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "latency and errors of machine-learning models in running processes")
set(CPACK_PACKAGE_DESCRIPTION
    "infertrace shows each model's latency, batch size, errors and load time in an
inference server that is already running. With eBPF uprobes it traces ONNX
Runtime, PyTorch, TensorFlow, llama.cpp and other runtimes.

It needs root, and Linux 6.1 or later with BTF. Its systemd service, which
exports metrics, is neither enabled nor started by the installation.")

# stage.cmake installs the project, because CPack would overwrite the install_manifest.txt of a real installation,
# or fail on one that belongs to root.
set(CPACK_INSTALL_CMAKE_PROJECTS "")
set(CPACK_INSTALL_SCRIPTS ${packaging}/stage.cmake)
set(CPACK_INFERTRACE_BUILD ${PROJECT_BINARY_DIR})
find_library(CPACK_INFERTRACE_LIBCURL libcurl.so.4)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps cannot see libcurl, which is loaded at run time. The terminfo files that `top` needs are in
# ncurses-base, which is essential.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 | libcurl3-gnutls")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
