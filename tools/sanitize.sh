# shellcheck shell=bash disable=SC2154 # tools/setup.sh sets $cache
# The checks that need clang's sanitizers. tools/dev sources this, after tools/setup.sh.

corpus=tests/fuzz/corpus

# Takes a preset, and then CMake targets.
build_sanitized() {
  install_build_tools
  install_packages libclang-rt-19-dev
  cmake --preset "$1" -DINFERTRACE_CACHE="$cache" --log-level=WARNING >/dev/null
  with_huge_pages cmake --build "build-$1" --target "${@:2}"
}

build_sanitized_tests() {
  build_sanitized asan infertrace unit_tests fuzzer
  build_sanitized tsan thread_tests
}

# Runs a command so that a sanitizer's report names files and lines, and has an exit status of its own.
sanitized() {
  local common=external_symbolizer_path=/usr/bin/addr2line:exitcode=99
  ASAN_OPTIONS=$common:handle_abort=1 UBSAN_OPTIONS=$common:print_stacktrace=1 \
    TSAN_OPTIONS=$common:halt_on_error=1 "$@"
}

# Takes a target, and then libFuzzer's arguments. An input that is slow or takes much memory fails like a crash.
run_fuzzer() {
  local log=build-asan/fuzz/$1.log
  mkdir -p build-asan/fuzz/"$1"
  if ! FUZZ_TARGET=$1 sanitized build-asan/tests/fuzzer -timeout=20 -malloc_limit_mb=256 -print_funcs=0 \
    -artifact_prefix="build-asan/fuzz/$1-" "${@:2}" >"$log" 2>&1; then
    tail -n 60 "$log" | cut -c 1-300 >&2
    echo "The fuzz target $1 failed. Once that is fixed, add the input to $corpus/$1/" >&2
    return 1
  fi
}

replay_corpus() {
  local folder
  for folder in "$corpus"/*/; do
    run_fuzzer "$(basename "$folder")" "$folder"*
  done
  echo "Replayed $(find "$corpus"/*/ -type f | wc -l) fuzz inputs"
}

# Shows infertrace's messages only if it fails.
run_sanitized_program() {
  local log=build-asan/replayed.log
  sanitized build-asan/infertrace "$@" -o build-asan/replayed.out 2>"$log" || {
    cat "$log" >&2
    return 1
  }
}

replay_recordings() {
  local recording format
  for recording in tests/recordings/*.itrace; do
    for format in table json csv html perfetto; do
      run_sanitized_program report "$recording" -f "$format"
    done
    run_sanitized_program report "$recording" -f json --events
    for format in table json; do
      run_sanitized_program diff "$recording" "$recording" -f "$format"
    done
    echo "Replayed $recording"
  done
}

test_sanitized() {
  build_sanitized_tests
  sanitized build-asan/tests/unit_tests --gtest_brief=1
  replay_corpus
  replay_recordings
  sanitized build-tsan/tests/thread_tests --gtest_brief=1
}

# Takes a target's name or `all`, and the seconds for each. What it learns stays in build-asan/fuzz.
fuzz() {
  local wanted=${1:-all} seconds=${2:-30} folder name failed=0
  if [ "$wanted" != all ] && [ ! -d "$corpus/$wanted" ] || [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: tools/dev fuzz [NAME] [SECONDS], where NAME is all or one of:" >&2
    ls "$corpus" >&2
    return 2
  fi
  build_sanitized asan fuzzer
  for folder in "$corpus"/*/; do
    name=$(basename "$folder")
    if [ "$wanted" != all ] && [ "$wanted" != "$name" ]; then
      continue
    fi
    if run_fuzzer "$name" -max_total_time="$seconds" -max_len=8192 "build-asan/fuzz/$name" "$folder"; then
      echo "$name: $(tail -n 1 "build-asan/fuzz/$name.log")"
    else
      failed=1
    fi
  done
  return $failed
}
