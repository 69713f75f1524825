#!/bin/sh
# Installs provision, then applies a manifest. See --help, or docs/bootstrap.md.
#
# The script is one { } block: a shell runs none of it until the last brace has arrived.
{
  set -eu

  # bootstrap/release.sh fills these in.
  release_version=''
  release_url=''
  release_sha256_x86_64=''
  release_sha256_aarch64=''

  usage() {
    cat <<'TEXT'
Usage: bootstrap.sh [MANIFEST_OR_URL] [apply options]
       bootstrap.sh --add NAME [--add NAME]... [add options]
       bootstrap.sh --no-apply

Installs provision, then applies the manifest given, PROVISION_MANIFEST, or ./wheels.toml.
--add first puts a package into that manifest, which it starts if there is none.

  PROVISION_INSTALL_DIR  Where to install (/usr/local/bin for root, else ~/.local/bin)
  PROVISION_RELEASE_URL  Download the release from here
  PROVISION_SOURCE       Build from this checkout, or from this git URL[#BRANCH_TAG_OR_COMMIT]
  PROVISION_BUILD_DIR    Where to build (build/ in the checkout)
  PROVISION_CMAKE_ARGS   More arguments for CMake
TEXT
  }

  say() {
    printf '%s\n' "$1" >&2
  }

  # fail MESSAGE [CODE], with provision's own exit codes.
  fail() {
    say "bootstrap.sh: $1"
    exit "${2:-1}"
  }

  have() {
    command -v "$1" >/dev/null 2>&1
  }

  need() {
    for tool in "$@"; do
      have "$tool" || fail "$tool is needed, and is not on PATH"
    done
  }

  without_password() {
    case $1 in
      *://*@*) printf '%s://%s' "${1%%://*}" "${1##*@}" ;;
      *) printf %s "$1" ;;
    esac
  }

  # Removes temporary files, and the folders made for an install that did not happen.
  clean_up() {
    [ -z "$staging" ] || rm -rf "$staging"
    [ -z "$clone" ] || rm -rf "$clone"
    folder=$install_dir
    while [ -n "$existing_parent" ] && [ -n "$folder" ] && [ "$folder" != "${existing_parent%/}" ]; do
      rmdir "$folder" 2>/dev/null || true
      folder=${folder%/*}
    done
    staging='' clone='' existing_parent=''
  }

  detect_machine() {
    system=$(uname -s)
    machine=$(uname -m)
    case $system-$machine in
      Linux-x86_64 | Linux-amd64) machine=x86_64 ;;
      Linux-aarch64 | Linux-arm64) machine=aarch64 ;;
      *) fail "provision runs on Linux, on x86_64 or aarch64; this is $system on $machine" 3 ;;
    esac
  }

  choose_install_dir() {
    if [ -n "${PROVISION_INSTALL_DIR:-}" ]; then
      install_dir=$PROVISION_INSTALL_DIR
    elif [ "$(id -u 2>/dev/null)" = 0 ]; then
      install_dir=/usr/local/bin
    elif [ -n "${HOME:-}" ]; then
      install_dir=$HOME/.local/bin
    else
      fail "HOME is not set; set PROVISION_INSTALL_DIR to a folder to install into"
    fi
    case $install_dir in
      /*) install_dir=${install_dir%/} ;;
      *) install_dir=$PWD/${install_dir%/} ;;
    esac
    program=$install_dir/provision
    [ ! -d "$program" ] || fail "$program is a folder; set PROVISION_INSTALL_DIR to another place"
  }

  # The new binary waits beside its destination: a rename is then atomic, and /tmp may be noexec.
  make_staging() {
    existing_parent=$install_dir
    while [ -n "$existing_parent" ] && [ ! -e "$existing_parent" ]; do
      existing_parent=${existing_parent%/*}
    done
    existing_parent=${existing_parent:-/}
    if ! mkdir -p "$install_dir/" 2>/dev/null ||
      ! staging=$(mktemp -d "$install_dir/.provision.XXXXXX" 2>/dev/null); then
      fail "cannot write to $install_dir; set PROVISION_INSTALL_DIR to a folder that you can write to"
    fi
  }

  stage_copy() {
    cp "$1" "$staging/provision" 2>/dev/null || fail "cannot copy $1 to $install_dir; is the disk full?"
  }

  install_staged() {
    chmod 755 "$staging/provision"
    installed=$("$staging/provision" --version 2>/dev/null </dev/null) ||
      fail "the new binary does not run from $install_dir; if that is mounted noexec, set PROVISION_INSTALL_DIR" 3
    mv -f "$staging/provision" "$program" 2>/dev/null || fail "cannot replace $program"
    say "Installed $installed as $program"
    case :${PATH:-}: in
      *":$install_dir:"*) ;;
      *) say "To put it on PATH: export PATH=\"$install_dir:\$PATH\"" ;;
    esac
  }

  sha256_of() {
    if have sha256sum; then
      digest=$(sha256sum <"$1")
    elif have shasum; then
      digest=$(shasum -a 256 <"$1")
    else
      digest=$(openssl dgst -sha256 -r <"$1")
    fi
    printf %s "${digest%% *}"
  }

  # download NAME FILE
  download() {
    [ -n "$release_url" ] ||
      fail "this release has no download address; set PROVISION_RELEASE_URL to where it is served" 2
    url=${release_url%/}/$1
    if have curl; then
      reason=$(curl -fsSL --retry 3 --connect-timeout 30 --speed-limit 1 --speed-time 60 \
        -o "$2" "$url" 2>&1 </dev/null) && return
    elif have wget; then
      # No -T: Debian 12's busybox crashes on it.
      reason=$(wget -q -O "$2" "$url" 2>&1 </dev/null) && return
      reason=${reason:-wget exited with $?}
    else
      fail "curl or wget is needed, and neither is on PATH"
    fi
    fail "cannot download $(without_password "$url"): ${reason%%"$newline"*}" 5
  }

  # The stamped checksum; the script in a checkout has none, and reads the release's list.
  find_checksum() {
    if [ "$machine" = x86_64 ]; then expected=$release_sha256_x86_64; else expected=$release_sha256_aarch64; fi
    if [ -z "$release_version" ]; then
      make_staging
      download SHA256SUMS "$staging/SHA256SUMS"
      while read -r sum name; do
        if [ "$name" = "provision-$machine" ]; then expected=$sum; fi
      done <"$staging/SHA256SUMS"
    fi
    [ -n "$expected" ] ||
      fail "this release has no binary for $machine; set PROVISION_SOURCE to a checkout or git URL to build one" 3
  }

  install_release() {
    have sha256sum || have shasum || have openssl ||
      fail "sha256sum, shasum or openssl is needed, and none is on PATH"
    release_url=${PROVISION_RELEASE_URL:-$release_url}
    find_checksum
    if [ -x "$program" ] && [ "$(sha256_of "$program")" = "$expected" ]; then
      say "$program is up to date"
      return
    fi
    [ -n "$staging" ] || make_staging
    if [ -z "${PROVISION_RELEASE_URL:-}" ] && [ -n "$script_dir" ] && [ -f "$script_dir/provision-$machine" ]; then
      stage_copy "$script_dir/provision-$machine"
    else
      download "provision-$machine" "$staging/provision"
    fi
    actual=$(sha256_of "$staging/provision")
    [ "$actual" = "$expected" ] ||
      fail "wrong checksum for provision-$machine: expected $expected, got $actual; nothing was installed" 4
    install_staged
  }

  is_checkout() {
    [ -f "$1/CMakeLists.txt" ] && [ -f "$1/bootstrap/packages.sh" ]
  }

  # One compiler per core, as far as memory allows at 1 GiB each.
  build_jobs() {
    cores=$(nproc 2>/dev/null || echo 1)
    read -r _ kibibytes _ </proc/meminfo || kibibytes=0
    limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || echo max)
    if [ "$limit" != max ] && [ $((limit / 1024)) -lt "$kibibytes" ]; then kibibytes=$((limit / 1024)); fi
    room=$((kibibytes / 1048576))
    echo $((room < 1 ? 1 : room < cores ? room : cores))
  }

  install_checkout() {
    [ -n "$staging" ] || make_staging
    sh "$1/bootstrap/packages.sh" build
    need cmake
    build=${PROVISION_BUILD_DIR:-$1/build}
    generator=
    if [ ! -f "$build/CMakeCache.txt" ] && have ninja; then generator=-GNinja; fi
    say "Building provision in $build"
    # shellcheck disable=SC2086 # The variable holds several arguments.
    cmake -S "$1" -B "$build" --log-level=WARNING $generator ${PROVISION_CMAKE_ARGS:-} >&2 ||
      fail "CMake could not configure $build"
    cmake --build "$build" --target provision --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(build_jobs)}" >&2 ||
      fail "the build in $build failed"
    stage_copy "$build/provision"
    install_staged
  }

  # The list of packages is in the repository, so git has to come before it.
  install_git() {
    have apt-get || return 0
    if [ "$(id -u)" = 0 ]; then set -- env; elif have sudo; then set -- sudo env; else return 0; fi
    say "Installing git"
    "$@" apt-get -qq update >&2 </dev/null || true
    "$@" DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
      git ca-certificates >&2 </dev/null || true
  }

  install_repository() {
    repository=${1%%#*}
    make_staging
    have git || install_git
    need git
    clone=$(mktemp -d "${TMPDIR:-/tmp}/provision-source.XXXXXX" 2>/dev/null) ||
      fail "cannot write to ${TMPDIR:-/tmp}; set TMPDIR to a folder that you can write to"
    reason=$(GIT_TERMINAL_PROMPT=0 git clone --quiet -- "$repository" "$clone" 2>&1 </dev/null) ||
      fail "cannot clone $(without_password "$repository"): ${reason%%"$newline"*}" 5
    if [ "$repository" != "$1" ]; then
      git -C "$clone" checkout --quiet "${1#*#}" -- 2>/dev/null ||
        fail "$(without_password "$repository") has no branch, tag or commit named ${1#*#}" 2
    fi
    is_checkout "$clone" || fail "$(without_password "$repository") is not provision's source" 2
    install_checkout "$clone"
  }

  install_provision() {
    # In a pipe, $0 is the shell.
    script_dir=
    if [ -f "$0" ]; then
      case $0 in
        */*.sh) script_dir=${0%/*} ;;
        *.sh) script_dir=. ;;
      esac
    fi
    origin=${PROVISION_SOURCE:-}
    # NAME=URL is provision's own variable, for a mirror of a source of wheels.
    case ${origin%%=*} in
      "$origin" | *[!A-Za-z0-9._-]*) ;;
      *) origin= ;;
    esac
    if [ -n "$origin" ]; then
      if is_checkout "$origin"; then
        install_checkout "$origin"
      else
        install_repository "$origin"
      fi
    elif [ -n "$release_version${PROVISION_RELEASE_URL:-}" ]; then
      install_release
    elif [ -n "$script_dir" ] && is_checkout "$script_dir/.."; then
      install_checkout "$(CDPATH='' cd -- "$script_dir/.." && pwd)"
    elif is_checkout "$PWD"; then
      install_checkout "$PWD"
    else
      fail "there is no release to download; set PROVISION_RELEASE_URL, or PROVISION_SOURCE to a checkout or git URL" 2
    fi
  }

  newline='
'
  staging='' clone='' existing_parent='' install_dir=''
  case ${1:-} in
    -h | --help)
      usage
      exit
      ;;
    --no-apply) [ $# = 1 ] || fail "--no-apply takes no other arguments" 2 ;;
  esac
  # Each `--add NAME` becomes NAME, in its place among the other arguments.
  adding='' wants_name=''
  for argument in "$@"; do
    shift
    case $wants_name$argument in
      --add) adding=1 wants_name=+ && continue ;;
      --add=*) adding=1 argument=${argument#--add=} wants_name=+ ;;
    esac
    case $wants_name$argument in
      + | +-*) [ -z "$wants_name" ] || break ;;
    esac
    wants_name=''
    set -- "$@" "$argument"
  done
  [ -z "$wants_name" ] || fail "--add needs a package's name, as in --add flash-attn" 2
  need uname mkdir mktemp cp chmod mv rm rmdir
  detect_machine
  choose_install_dir
  trap clean_up EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
  install_provision
  clean_up

  if [ "${1:-}" = --no-apply ]; then exit; fi
  # A fresh instance has no use for a second copy of each wheel.
  export PROVISION_ARCHIVES="${PROVISION_ARCHIVES:-drop}"
  if [ -n "$adding" ]; then exec "$program" add --apply "$@"; fi
  if [ $# -gt 0 ] || [ -n "${PROVISION_MANIFEST:-}" ] || [ -f wheels.toml ]; then
    exec "$program" apply "$@"
  fi
  say "There is no wheels.toml here. To start one: provision add NAME, or provision init"
}
