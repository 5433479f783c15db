# shellcheck shell=bash
# Installs the system's own packages, through apt or dnf. Where that fails, `obstacle` says why.

manager=
if command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; then
  manager=apt
elif command -v dnf >/dev/null; then
  manager=dnf
fi
obstacle=

apt_installed() { dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null | sed -n 's/^installed //p'; }
apt_offered() { LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9]\)/\1/p'; }
apt_refresh() { "${as_root[@]}" apt-get update -qq; }
apt_install() {
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends --no-remove "$@"
}
apt_advice() { echo "apt-get update && apt-get install $*"; }

dnf_installed() { rpm -q --whatprovides --qf '%{VERSION}\n' "$1" | grep '^[0-9]'; }
dnf_offered() { dnf -q -y repoquery --qf '%{version}\n' "$1" | grep '^[0-9]'; }
dnf_refresh() { :; }
dnf_install() { "${as_root[@]}" dnf -q -y --setopt=install_weak_deps=False install "$@"; }
dnf_advice() { echo "dnf install $* (on Rocky and Alma, after: dnf install epel-release && crb enable)"; }

# Whether any version on standard input is at least $1.
new_enough() {
  local newest
  newest=$(sed 's/^[0-9]*://' | sort -V | tail -n 1)
  [[ -n $newest ]] && { [[ $1 == - ]] || printf '%s\n' "$1" "$newest" | sort -C -V; }
}

# first_that_is installed|offered "LEAST NAME[|NAME...]"
first_that_is() {
  local least names name
  read -r least names <<<"$2"
  for name in ${names//|/ }; do
    if new_enough "$least" < <("${manager}_$1" "$name"); then
      echo "$name"
      return
    fi
  done
  return 1
}

# Only a user at a terminal is asked for a password.
can_be_root() {
  as_root=()
  [[ $(id -u) == 0 ]] && return
  as_root=(sudo)
  command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }
}

# Each argument is "LEAST NAME[|NAME...]", or only a name. Nothing is installed unless all of them are new enough.
install_system_packages() {
  if [[ -z $manager ]]; then
    obstacle="This system has neither apt nor dnf. To build with what you installed yourself, set ALLOT_TOOLCHAIN=installed."
    return 1
  fi
  local row name missing=() chosen=() root=
  for row in "$@"; do
    [[ $row == *' '* ]] || row="- $row"
    first_that_is installed "$row" >/dev/null || missing+=("$row")
  done
  ((${#missing[@]})) || return 0
  if can_be_root; then
    root=yes
    "${manager}_refresh" || true # one dead repository need not stop the others
  fi
  for row in "${missing[@]}"; do
    name=${row#* }
    if [[ $row != "- "* ]] && ! name=$(first_that_is offered "$row"); then
      row=${row%%|*}
      obstacle="Allot needs ${row#* } ${row%% *} or later, which $manager does not offer here."
      return 1
    fi
    chosen+=("$name")
  done
  if [[ -n $root ]]; then
    echo "== Installing ${chosen[*]}"
    "${manager}_install" "${chosen[@]}" >/dev/null && return
  fi
  obstacle="Packages are missing. Root can get them with: $("${manager}_advice" "${chosen[@]}")"
  return 1
}

# The same, for a script that cannot go on without them.
install_packages() {
  install_system_packages "$@" && return
  echo "$obstacle" >&2
  exit 1
}
