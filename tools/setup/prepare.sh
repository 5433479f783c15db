# shellcheck shell=bash
# Sourced from the project's root by the set-up scripts: installs the missing Debian packages, and builds.

build_packages=(g++ cmake ninja-build mold libboost1.81-dev libprotobuf-dev protobuf-compiler libsqlite3-dev libssl-dev
  zlib1g-dev libspdlog-dev libfmt-dev nlohmann-json3-dev libpcre2-dev libhwloc-dev libjemalloc-dev doctest-dev)

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. The build needs the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "== Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Builds the named targets. A compiler takes up to 1.5 GiB, so small machines run fewer.
build() {
  install_packages "${build_packages[@]}"
  local jobs fits
  jobs=$(nproc)
  fits=$(awk '/^MemAvailable/ { print int($2 / 1500000) }' /proc/meminfo)
  ((fits >= jobs)) || jobs=$((fits > 1 ? fits : 1))
  echo "== Building (four to eight minutes on two cores, the first time)"
  # Jobs run as their submitters, so every user must be able to read the programs.
  umask 022
  [[ -f build/build.ninja ]] || cmake -S . -B build -G Ninja --log-level=WARNING
  cmake --build build -j "$jobs" --target "$@"
}
