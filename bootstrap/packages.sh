#!/bin/sh
# Installs the distribution packages that a task needs and this machine lacks.
# For Debian 12 and 13, and Ubuntu 24.04 and 26.04, as root or with sudo.
# With --missing first, it only prints their names.
set -eu

fail() {
  printf 'packages.sh: %s\n' "$1" >&2
  exit "${2:-1}"
}

usage() {
  fail "usage: bootstrap/packages.sh [--missing] build|test|lint|release|cross|real ..." 2
}

codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release 2>/dev/null || true)

packages_for() {
  case $1 in
    build)
      case $codename in
        bullseye | focal | jammy) fail "the libraries of $codename are too old to build with; use a release" ;;
      esac
      echo g++ cmake ninja-build ccache git ca-certificates python3 python3-pip \
        libtomlplusplus-dev libcurl4-openssl-dev libssl-dev libcli11-dev libspdlog-dev libfmt-dev \
        nlohmann-json3-dev libisal-dev libutfcpp-dev libyaml-cpp-dev libarchive-dev zlib1g-dev libzstd-dev
      # Debian 12's default Boost is too old.
      if [ "$codename" = bookworm ]; then echo libboost1.81-dev; else echo libboost-dev; fi
      ;;
    test)
      echo python3-venv python3-dev nginx openssl busybox dash zsh fish wget curl strace zstd docker-registry
      if [ "$codename" = bookworm ]; then echo catch2; else echo libcatch2-dev; fi
      ;;
    lint)
      case $codename in
        trixie | resolute) fail "the linters are clang 16's, which $codename lacks; use Debian 12" ;;
      esac
      echo clang-format-16 clang-tidy-16 shellcheck
      ;;
    real)
      echo debootstrap ansible-core time qemu-user-static apache2-utils umoci runc \
        skopeo podman containerd buildah xfsprogs iproute2 fuse3 clang-19 clang-tools-19 lld-19
      ;;
    release)
      packages_for build
      echo dpkg-dev make xz-utils libnghttp2-dev liblzma-dev
      if [ "$(uname -m)" = x86_64 ]; then echo nasm; fi
      # What its static OpenSSL needs, and does not bring.
      if [ "$codename" = resolute ]; then echo libjitterentropy3-dev; fi
      ;;
    cross) echo g++-aarch64-linux-gnu ;;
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

only_list=false
if [ "${1:-}" = --missing ]; then
  only_list=true
  shift
fi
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
if $only_list; then
  echo "$*"
  exit 0
fi

if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
  fail "there is no sudo; as root, run: apt-get install $*"
fi
echo "Installing $*" >&2
# One unreachable third-party repository must not stop the install.
apt_get update || echo "packages.sh: apt-get update failed; using the package lists at hand" >&2
apt_get install --yes --no-install-recommends "$@" || fail "apt-get could not install: $*"
