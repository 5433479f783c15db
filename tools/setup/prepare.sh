# shellcheck shell=bash
# Sourced from the project's root by the set-up scripts: gets a compiler and the libraries, and builds.

source tools/setup/system-packages.sh
source tools/setup/conda-packages.sh

# Jobs run as their submitters, so every user must be able to read the programs and their libraries.
umask 022
build_folder=build
# system, conda or installed. While it is empty, `prepare` chooses.
toolchain=${ALLOT_TOOLCHAIN:-}

# listed_packages apt|dnf|conda USE...: prints "LEAST NAMES" for each row of the table that has one of the uses.
listed_packages() {
  local use least apt dnf conda
  # shellcheck disable=SC2034 # the first argument names the column
  while read -r use least apt dnf conda; do
    if [[ " ${*:2} " == *" $use "* && ${!1} != - ]]; then echo "$least ${!1}"; fi
  done <tools/setup/packages
}

# For a script that must use the system's own packages.
# shellcheck disable=SC2034
mapfile -t build_packages < <(listed_packages "${manager:-apt}" build)

from_system() {
  local rows
  mapfile -t rows < <(listed_packages "${manager:-apt}" "$@")
  install_system_packages "${rows[@]}"
}

from_conda() {
  local rows
  mapfile -t rows < <(listed_packages conda "$@")
  install_conda_packages "${rows[@]#* }"
}

# What the build folder was made with: "conda", or the system's name.
last_toolchain() { cat "$build_folder/toolchain" 2>/dev/null || true; }

# Gets the packages that have one of these uses in tools/setup/packages, or ends the script and says how to.
prepare() {
  if [[ -z $toolchain && $(last_toolchain) == conda ]]; then toolchain=conda; fi
  case $toolchain in
    installed) ;;
    conda) from_conda "$@" || exit 1 ;;
    system | '')
      if from_system "$@"; then
        toolchain=system
        return
      fi
      echo "$obstacle" >&2
      [[ -z $toolchain ]] && from_conda "$@" || exit 1
      toolchain=conda
      ;;
    *) echo "ALLOT_TOOLCHAIN is '$toolchain', but must be system, conda or installed." >&2 && exit 1 ;;
  esac
}

# Objects that another compiler made, or another system, cannot be kept.
configure() {
  local name=conda last flags=()
  # shellcheck disable=SC1091
  [[ $toolchain == conda ]] || name=$(source /etc/os-release && echo "$ID ${VERSION_ID:-}")
  last=$(last_toolchain)
  if [[ -f $build_folder/CMakeCache.txt && $last != "$name" && (-n $last || $name == conda) ]]; then
    echo "== $build_folder/ was built with ${last:-other packages}, so it is made afresh"
    rm -rf "$build_folder"
  fi
  mkdir -p "$build_folder"
  echo "$name" >"$build_folder/toolchain"
  [[ ! -f $build_folder/build.ninja ]] || return 0
  [[ $toolchain != conda ]] || flags=(-DCMAKE_TOOLCHAIN_FILE="$PWD/tools/setup/conda-toolchain.cmake")
  cmake -S . -B "$build_folder" -G Ninja --log-level=WARNING "${flags[@]}"
}

# Builds the named targets. A compiler takes up to 2 GiB, so small machines run fewer.
build() {
  local jobs fits
  jobs=$(nproc)
  fits=$(awk '/^MemAvailable/ { print int($2 / 2000000) }' /proc/meminfo)
  ((fits >= jobs)) || jobs=$((fits > 1 ? fits : 1))
  configure
  echo "== Building. The first time, the programs take about five minutes on two cores, and the longest step two."
  NINJA_STATUS='[%f of %t steps, %e s] ' cmake --build "$build_folder" -j "$jobs" --target "$@"
}
