#!/bin/sh
# Installs the distribution packages that a task needs and this machine lacks.
# For Debian 12 and Ubuntu 24.04, as root or with sudo.
set -eu

fail() {
  printf 'packages.sh: %s\n' "$1" >&2
  exit "${2:-1}"
}

usage() {
  fail "usage: bootstrap/packages.sh build|test|lint|release|real ..." 2
}

# Debian 12's default Boost is too old for the build.
boost_package() {
  if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    echo libboost1.81-dev
  else
    echo libboost-dev
  fi
}

packages_for() {
  case $1 in
    build)
      echo g++ cmake ninja-build ccache git ca-certificates python3 python3-pip \
        libtomlplusplus-dev libcurl4-openssl-dev libssl-dev "$(boost_package)" libcli11-dev \
        libspdlog-dev libfmt-dev nlohmann-json3-dev libisal-dev libutfcpp-dev libyaml-cpp-dev
      ;;
    test) echo catch2 python3-venv python3-dev nginx-light openssl busybox dash zsh wget curl strace ;;
    lint) echo clang-format-16 clang-tidy-16 shellcheck ;;
    real) echo debootstrap ansible-core time ;;
    release)
      packages_for build
      echo dpkg-dev make xz-utils libnghttp2-dev zlib1g-dev
      if [ "$(uname -m)" = x86_64 ]; then echo nasm; fi
      ;;
    *) usage ;;
  esac
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  else
    sudo --preserve-env=http_proxy,https_proxy,no_proxy "$@"
  fi
}

apt_get() {
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$@" </dev/null >&2
}

[ $# -gt 0 ] || usage
wanted=
for group in "$@"; do
  wanted="$wanted $(packages_for "$group")"
done

if ! command -v dpkg-query >/dev/null; then
  printf 'packages.sh: this system has no apt; it needs its own equivalents of:%s\n' \
    "$(printf %s "$wanted" | tr '\n' ' ')" >&2
  exit 0
fi

installed=" $(dpkg-query --show --showformat '${db:Status-Status}=${Package} ') "
set --
for package in $wanted; do
  case "$installed" in
    *" installed=$package "*) ;;
    *)
      set -- "$@" "$package"
      installed="$installed installed=$package "
      ;;
  esac
done
[ $# -gt 0 ] || exit 0

if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
  fail "there is no sudo; as root, run: apt-get install $*"
fi
echo "Installing $*" >&2
# One unreachable third-party repository must not stop the install.
apt_get update || echo "packages.sh: apt-get update failed; using the package lists at hand" >&2
apt_get install --yes --no-install-recommends "$@" || fail "apt-get could not install: $*"
