# What the scripts share. They source this file.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export QUANTMILL_CACHE=${QUANTMILL_CACHE:-$HOME/.cache/quantmill}
export QUANTMILL_PEER=${QUANTMILL_PEER:-$QUANTMILL_CACHE/llama.cpp}
export QUANTMILL_OLDEST_PEER=${QUANTMILL_OLDEST_PEER:-$QUANTMILL_CACHE/llama.cpp-b9222}
venv=${QUANTMILL_VENV:-$QUANTMILL_CACHE/venv}
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

# Debian's and Ubuntu's names.
build_packages=(g++ cmake ninja-build libboost-dev libcli11-dev libfast-float-dev libfmt-dev
  libprotozero-dev libre2-dev libssl-dev libxsimd-dev libxxhash-dev libyaml-cpp-dev
  nlohmann-json3-dev rapidjson-dev)
test_packages=(git libbenchmark-dev libdlpack-dev libgmock-dev libgtest-dev libopenblas-dev
  pkg-config python3-dev python3-venv time)
# Homebrew's names. Apple's command line tools bring the compiler.
brew_packages=(boost cli11 cmake fast_float fmt libomp ninja nlohmann-json openssl@3 protozero
  rapidjson re2 xsimd xxhash yaml-cpp)

fail() {
  echo "$0: $*" >&2
  exit 1
}

# Prints the calling script's opening comment, if the arguments ask for help.
help_if_asked() {
  if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    sed -En '2,/^[^#]/s/^# ?//p' "$0"
    exit 0
  fi
}

# Installs those of the named packages that are missing. With none missing it needs no network.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so install the counterparts of these yourself: $*" >&2
    return
  fi
  local name missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for name; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# What any build needs. On macOS that is from Homebrew.
install_build_packages() {
  if [[ $OSTYPE != darwin* ]]; then
    install_packages "${build_packages[@]}"
    return
  fi
  command -v brew >/dev/null || fail "this needs Homebrew: see https://brew.sh"
  brew list --formula --versions "${brew_packages[@]}" >/dev/null ||
    brew install --quiet "${brew_packages[@]}"
}

# Brings the virtual environment up to scripts/requirements.txt, and puts it first on PATH.
use_python() {
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  PATH=$venv/bin:$PATH
  pip install --quiet --disable-pip-version-check -r "$root/scripts/requirements.txt"
}

# install_conda PREFIX FILE PACKAGE...: installs packages of conda-forge unless PREFIX/FILE exists.
install_conda() {
  [[ ! -e $1/$2 ]] || return 0
  command -v micromamba >/dev/null || fail "installing ${*:3} from conda-forge needs micromamba"
  echo "Installing ${*:3} in $1"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:3}"
}

install_peer() { "$root/scripts/build-llama"; }

# The oldest llama.cpp that quantmill supports.
install_oldest_peer() {
  install_conda "$QUANTMILL_OLDEST_PEER" bin/llama-quantize 'llama.cpp=9222=cpu*'
}

# configure PRESET [OPTION...], then build PRESET [TARGET...]. Both work in build/PRESET.
configure() { cmake -S "$root" --preset "$@" >/dev/null; }
build() { cmake --build "$root/build/$1" --parallel "$jobs" ${2:+--target "${@:2}"} -- -k 0; }

# run_tests PRESET [CTEST_OPTION...], and run_pytest ARGUMENT.... Tests run side by side, so their
# idle threads must not spin.
run_tests() {
  OMP_WAIT_POLICY=passive ctest --test-dir "$root/build/$1" --parallel "$jobs" --output-on-failure \
    --no-tests=error "${@:2}"
}
run_pytest() { OMP_WAIT_POLICY=passive pytest --quiet --numprocesses "$jobs" --dist loadfile "$@"; }

configure_with_python() {
  use_python
  configure "$1" -DQUANTMILL_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python"
}
