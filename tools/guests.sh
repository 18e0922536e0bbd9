# shellcheck shell=bash
# Runs the live tests on Debian's kernels under QEMU, for amd64 or arm64. A guest's whole root is an
# initramfs made of unpacked Debian packages, so nothing is installed or mounted here, and it has no network.

guest_packages=(python3 busybox dash coreutils util-linux mount libc-bin libbpf1 libdw1 libzydis4.0 libfmt9
  libtomlplusplus3 libmicrohttpd12 libncursesw6 libzstd1 libstdc++6)
cross_packages=(libc6-dev libbpf-dev libelf-dev libdw-dev libzydis-dev libcli11-dev libfmt-dev libexpected-dev
  libtomlplusplus-dev nlohmann-json3-dev libgtest-dev libgmock-dev librapidcheck-dev libprotozero-dev libzstd-dev
  libmicrohttpd-dev libcurl4-openssl-dev zlib1g-dev libncurses-dev)
guest_targets=(infertrace ort_driver subject_driver subject subject_stripped subject_lld subject_static_unwinder)

# apt for another architecture, to which nothing is installed yet. Takes that, a state folder and apt's command.
foreign_apt() {
  "$3" -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o Dir::State="$2" -o Dir::Cache="$2" \
    -o Dir::State::status="$2/status" -o APT::Sandbox::User="$(id -un)" "${@:4}"
}

new_apt_state() {
  mkdir -p "$2"/{lists,archives}/partial
  touch "$2/status"
  foreign_apt "$1" "$2" apt-get "${@:3}" update
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' 'Created-By: Packages' | sed -n 1p
}

# Takes an architecture and packages, and last the folder to unpack them in with all that they depend on.
unpack_debian() {
  local folder=${!#} package link
  new_apt_state "$1" "$folder/apt"
  foreign_apt "$1" "$folder/apt" apt-get install --yes --download-only --no-install-recommends "${@:2:$#-2}" >/dev/null
  for package in "$folder"/apt/archives/*.deb; do
    dpkg -x "$package" "$folder"
  done
  rm -rf "$folder/apt" "$folder"/usr/share/{doc,man,locale,info}
  find "$folder" -lname '/*' | while read -r link; do
    ln -sfnr "$folder$(readlink "$link")" "$link"
  done
}

# Takes an architecture, a suite of the host's Debian mirror or `host` for all its sources, and the folder.
unpack_kernel() {
  local apt=$3/apt image sources=()
  mkdir -p "$apt"
  if [ "$2" != host ]; then
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $2 main" >"$apt/sources.list"
    sources=(-o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=-)
  fi
  new_apt_state "$1" "$apt" "${sources[@]}"
  image=$(foreign_apt "$1" "$apt" apt-cache "${sources[@]}" depends "linux-image-$1" |
    awk '/Depends/ && !found++ { print $2 }')
  (cd "$3" && foreign_apt "$1" "$apt" apt-get "${sources[@]}" download "$image")
  dpkg --fsys-tarfile "$3"/*.deb | tar -x -C "$3" --transform 's,.*/,,;s,^vmlinuz.*,vmlinuz,' \
    --wildcards './boot/vmlinuz-*' '*/overlay.ko*'
  rm -r "$apt" "$3"/*.deb
  [ ! -e "$3/overlay.ko.xz" ] || unxz "$3/overlay.ko.xz"
}

# The part of the root that no build changes, as FOLDER/root.cpio.
make_guest_root() {
  local tree=$2/tree machine=x86_64 node=x64
  [ "$1" = amd64 ] || machine=aarch64 node=arm64
  local pip=("$python" -m pip install --quiet --no-deps --only-binary :all: --platform "manylinux2014_$machine"
    --platform "manylinux_2_28_$machine" --platform "manylinux_2_27_$machine" --target)
  unpack_debian "$1" "${guest_packages[@]}" "$tree"
  "${pip[@]}" "$tree/usr/lib/python3/dist-packages" -r <(grep -Ev '^(mypy|ruff|librt|ast_)' tools/requirements.txt)
  rm -r "$tree/usr/lib/python3/dist-packages/onnx/backend/test"
  "${pip[@]}" "$tree/cache/onnxruntime-wheel-1.20.1" onnxruntime==1.20.1
  "$python" -m compileall -qq --invalidation-mode unchecked-hash "$tree/usr/lib/python3.11"
  for version in 1.14.0 1.20.1 1.31.1; do
    fetch_once "onnxruntime-c-$version" unpack_onnxruntime_node "$version"
    (cd "$cache" && cp -a --parents "onnxruntime-c-$version/$node" "$tree/cache")
  done
  archive_tree "$tree" >"$2/root.cpio"
  rm -r "$tree"
}

archive_tree() {
  (cd "$1" && find . | cpio --create --format=newc --owner=0:0 --quiet)
}

cross_build() {
  install_packages g++-aarch64-linux-gnu
  fetch_once "sysroot-arm64" unpack_debian arm64 "${cross_packages[@]}"
  cmake --preset default -B build-arm64 --toolchain cmake/arm64_toolchain.cmake --log-level=WARNING \
    -DCMAKE_SYSROOT="$cache/sysroot-arm64" -DINFERTRACE_CACHE="$cache" >/dev/null
  cmake --build build-arm64 --target "${guest_targets[@]}"
}

# Takes the architecture, the build folder, the kernel's folder and pytest's arguments.
boot_and_test() {
  local work=$2/guest qemu=(qemu-system-x86_64 -cpu max) console=ttyS0
  # With the standard algorithm for pointer authentication, the emulator is several times slower.
  [ "$1" = amd64 ] || qemu=(qemu-system-aarch64 -machine virt -cpu "max,pauth-impdef=on") console=ttyAMA0
  rm -rf "$work"
  mkdir -p "$work/tree/infertrace/build/targets"
  cp -r tests tools pyproject.toml "$work/tree/infertrace"
  cp "$2/infertrace" "$work/tree/infertrace/build"
  cp "$2"/targets/{ort_driver,subject_driver,libsubject*.so,libcallee.so} "$work/tree/infertrace/build/targets"
  cp tests/guest/init "$3/overlay.ko" "$work/tree"
  printf '%s\n' "${@:4}" >"$work/tree/arguments"
  archive_tree "$work/tree" | cat "$cache/guest-$1/root.cpio" - >"$work/initramfs"
  # With a thread for each CPU, QEMU 7.2 crashes a threaded program that any tool has put a stepped uprobe on.
  "${qemu[@]}" -accel tcg,thread=single -smp 2 -m 4G -nic none -display none -monitor none -serial stdio -no-reboot \
    -kernel "$3/vmlinuz" -initrd "$work/initramfs" -append "console=$console quiet panic=-1" \
    </dev/null | tee "$work/console.log"
  rm -r "$work/tree" "$work/initramfs"
  grep -q '^The tests ended with 0' "$work/console.log"
}

# Takes an architecture, a suite as unpack_kernel does, and pytest's arguments.
test_in_guest() {
  local kernel=kernel-$1-$2
  install_build_tools
  install_packages cpio xz-utils debian-archive-keyring
  command -v npm >/dev/null || install_packages npm
  fetch_once "$kernel" unpack_kernel "$1" "$2"
  fetch_pinned "guest-$1" tools/requirements.txt make_guest_root "$1"
  if [ "$1" = amd64 ]; then
    install_packages qemu-system-x86
    build "${guest_targets[@]}"
    boot_and_test amd64 build "$cache/$kernel" "${@:3}"
  else
    install_packages qemu-system-arm
    cross_build
    boot_and_test arm64 build-arm64 "$cache/$kernel" "${@:3}"
  fi
}

# Takes a guest's name, and optionally pytest's arguments in place of the guest's own tests.
test_guest() {
  local guest=${1:-amd64-6.1} suite=host tests
  mapfile -t tests <tests/guest/core.txt
  case $guest in
    amd64-6.1 | arm64-6.1) tests+=(tests/guest/check_kernel_6_1.py) ;;
    arm64-6.12)
      suite=bookworm-backports
      tests+=(tests/live/test_safety.py::test_thousands_of_probes_are_counted_and_removed)
      ;;
    amd64-5.10) suite=bullseye tests=(tests/guest/check_kernel_5_10.py) ;;
    *)
      echo "There is no guest $guest; name amd64-6.1, amd64-5.10, arm64-6.1 or arm64-6.12" >&2
      return 2
      ;;
  esac
  [ $# -lt 2 ] || tests=("${@:2}")
  test_in_guest "${guest%-*}" "$suite" "${tests[@]}"
}
