# shellcheck shell=bash disable=SC2154 # tools/dev and tools/setup.sh set the variables
# Makes and checks the .deb and the tarball.

install_cpack_tools() {
  install_packages dpkg-dev fakeroot file patchelf
}

# What tests/package/test_*.py need.
install_package_tools() {
  install_cpack_tools
  install_packages bash-completion zsh man-db systemd tmux openssl
}

# Prints the paths of both packages. Under fakeroot, the tarball's files belong to root whoever made it.
package() {
  install_cpack_tools
  build infertrace >&2
  rm -rf build/packages
  fakeroot cpack --config build/CPackConfig.cmake >&2
  rm -r build/packages/_CPack_Packages
  printf '%s\n' "$PWD"/build/packages/*
}

# The slow checks: a build from a clone, and both packages in a minimal Debian.
test_packages() {
  install_package_tools
  install_packages git debootstrap lintian
  install_runtimes
  build
  as_root "$python" -m pytest --timeout=1800 tests/package/check_*.py
}
