#!/bin/sh
# Builds a release: static binaries, their wheels, and bootstrap.sh. See docs/bootstrap.md.
set -eu

checkout=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
build_root=${PROVISION_BUILD_DIR:-$checkout/build-release}
size_limit=15000000

usage() {
  cat <<'TEXT'
Usage: bootstrap/release.sh [--base-url URL] [--output DIR] [--machine NAME]... [--stamp-only]

  --base-url URL  Where the folder will be served; stamped into bootstrap.sh
  --output DIR    The folder to write (dist/ in the checkout)
  --machine NAME  x86_64 or aarch64 (this one); Debian on x86_64 can build for both
  --stamp-only    Compile nothing: write the other files for the binaries in the folder
TEXT
}

fail() {
  printf 'release.sh: %s\n' "$1" >&2
  exit "${2:-1}"
}

# Runs a noisy step, and shows the end of its output if it fails.
quietly() {
  "$@" >"$build/step.log" 2>&1 && return
  tail -n 30 "$build/step.log" >&2
  fail "$1 failed; its output is in $build/step.log"
}

is_cross() {
  [ "$machine" != "$(uname -m)" ]
}

# Rebuilt when the packages whose headers they must match, or the script that makes them, change.
build_libraries() {
  prefix=$build/libraries
  recipe=$(dpkg-query --show libcurl4-openssl-dev libisal-dev libfmt-dev libarchive-dev libssl-dev &&
    sha256sum <"$checkout/bootstrap/libraries.sh")
  if [ "$(cat "$prefix/recipe" 2>/dev/null)" = "$recipe" ]; then return; fi
  echo "Building static curl, libarchive, ISA-L and fmt for $machine from the distribution's source packages" >&2
  rm -rf "$prefix"
  quietly "$checkout/bootstrap/libraries.sh" "$machine" "$prefix"
  printf '%s\n' "$recipe" >"$prefix/recipe"
}

build_program() {
  set --
  if is_cross; then
    set -- -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$machine" \
      -DCMAKE_CXX_COMPILER="$machine-linux-gnu-g++"
  fi
  # shellcheck disable=SC2086 # The variable holds several arguments.
  quietly cmake -S "$checkout" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DPROVISION_STATIC=ON -DCMAKE_PREFIX_PATH="$prefix" "$@" ${PROVISION_CMAKE_ARGS:-}
  cmake --build "$build" --target provision >&2
  if readelf --program-headers --dynamic "$build/provision" | grep -q 'INTERP\|NEEDED'; then
    fail "$build/provision is not fully static"
  fi
  size=$(wc -c <"$build/provision")
  # Not an error: the action builds on any runner, and a newer OpenSSL is megabytes larger.
  if [ "$size" -ge $size_limit ]; then
    echo "release.sh: the binary has $size bytes; a release should stay under $size_limit" >&2
  fi
}

heading() {
  printf '\n======== %s ========\n\n' "$1"
}

compiled_in_packages() {
  suffix=
  if is_cross; then suffix=-arm64-cross; fi
  echo "libc6-dev$suffix" "libstdc++-$("$machine-linux-gnu-g++" -dumpversion)-dev$suffix" \
    libcurl4-openssl-dev libssl-dev libnghttp2-dev zlib1g-dev libisal-dev libfmt-dev libspdlog-dev \
    libtomlplusplus-dev libcli11-dev nlohmann-json3-dev libutfcpp-dev libyaml-cpp-dev libarchive-dev \
    liblzma-dev libzstd-dev
  dpkg-query --search /usr/include/boost/version.hpp | cut -d: -f1
  # Newer builds of OpenSSL bring this in.
  if grep -qF libjitterentropy.a "$build/build.ninja"; then echo libjitterentropy3-dev; fi
}

version_of() {
  if [ -f "$prefix/$1.version" ]; then
    cat "$prefix/$1.version"
  else
    dpkg-query --show --showformat '${Version}' "$1"
  fi
}

# The copyright file of each package that is compiled in, then the licences that those refer to.
print_licences() {
  echo "provision $version for $machine holds code from these distribution packages."
  echo "\`apt-get source PACKAGE=VERSION\` fetches the source of each."
  set --
  for package in $(compiled_in_packages); do
    heading "$package $(version_of "$package")"
    cat "/usr/share/doc/$package/copyright"
    set -- "$@" "/usr/share/doc/$package/copyright"
  done
  for licence in /usr/share/common-licenses/*; do
    if grep -qF "$licence" "$@"; then
      heading "$licence"
      cat "$licence"
    fi
  done
}

# Sets `build` to the folder for `machine`.
enter_build() {
  build=$build_root
  if is_cross; then build=$build_root/$machine; fi
  mkdir -p "$build"
  build=$(CDPATH='' cd -- "$build" && pwd)
}

build_release() {
  case $(uname -s)-$(uname -m) in
    Linux-x86_64 | Linux-aarch64) ;;
    *) fail "releases are built on Linux, for x86_64 or aarch64" ;;
  esac
  command -v dpkg-query >/dev/null || fail "releases are built on Debian or Ubuntu"
  "$checkout/bootstrap/packages.sh" release
  for machine in $machines; do
    if is_cross; then
      # Ubuntu keeps its arm64 packages on other servers.
      if [ "$machine" != aarch64 ] || ! grep -qx ID=debian /etc/os-release; then
        fail "only Debian on x86_64 builds for another machine; run this on $machine"
      fi
      "$checkout/bootstrap/packages.sh" cross
    fi
  done
  for machine in $machines; do
    enter_build
    build_libraries
    build_program
    print_licences >"$build/licences.txt"
  done
  mkdir -p "$output"
  for old in x86_64 aarch64; do
    rm -f "$output/provision-$old" "$output/THIRD-PARTY-LICENSES-$old.txt"
  done
  for machine in $machines; do
    enter_build
    cp "$build/provision" "$output/provision-$machine"
    cp "$build/licences.txt" "$output/THIRD-PARTY-LICENSES-$machine.txt"
  done
}

checksum_for() {
  if [ -f "$output/provision-$1" ]; then sha256sum <"$output/provision-$1" | cut -d' ' -f1; fi
}

stamp() {
  command -v python3 >/dev/null || fail "python3 is needed to make the wheels, and is not on PATH"
  x86_64=$(checksum_for x86_64)
  aarch64=$(checksum_for aarch64)
  [ -n "$x86_64$aarch64" ] || fail "$output has no provision-x86_64 or provision-aarch64"
  escaped_url=$(printf %s "${base_url%/}" | sed 's/[&|]/\\&/g')
  sed -e "s|^\( *release_version=\)''|\1'$version'|" \
    -e "s|^\( *release_url=\)''|\1'$escaped_url'|" \
    -e "s|^\( *release_sha256_x86_64=\)''|\1'$x86_64'|" \
    -e "s|^\( *release_sha256_aarch64=\)''|\1'$aarch64'|" \
    "$checkout/bootstrap/bootstrap.sh" >"$output/bootstrap.sh"
  rm -f "$output"/provision-*-py3-none-*.whl
  chmod 755 "$output/bootstrap.sh" "$output"/provision-*
  python3 -B "$checkout/bootstrap/pack_wheel.py" "$output"
  (
    cd "$output"
    for file in bootstrap.sh provision-* THIRD-PARTY-LICENSES-*; do
      if [ -f "$file" ]; then sha256sum "$file"; fi
    done >SHA256SUMS
  )
}

base_url=
output=$checkout/dist
stamp_only=false
machines=
while [ $# -gt 0 ]; do
  case $1 in
    --base-url=*) base_url=${1#*=} ;;
    --output=*) output=${1#*=} ;;
    --machine=*) machines="$machines ${1#*=}" ;;
    --base-url | --output | --machine)
      [ -n "${2:-}" ] || fail "$1 needs a value" 2
      joined=$1=$2
      shift 2
      set -- "$joined" "$@"
      continue
      ;;
    --stamp-only) stamp_only=true ;;
    -h | --help)
      usage
      exit
      ;;
    *) fail "unknown argument $1; see --help" 2 ;;
  esac
  shift
done
for machine in $machines; do
  case $machine in
    x86_64 | aarch64) ;;
    *) fail "--machine is x86_64 or aarch64, and not $machine" 2 ;;
  esac
done
machines=${machines:-$(uname -m)}
case $base_url in
  *[\'\\[:space:]]*) fail "--base-url has a quote, a backslash or a space; percent-encode it" 2 ;;
  '' | http://?* | https://?*) ;;
  *) fail "--base-url must start with https:// or http://" 2 ;;
esac

version=$(sed -n 's/^project(provision VERSION \([0-9.]*\).*/\1/p' "$checkout/CMakeLists.txt")
$stamp_only || build_release
stamp
echo "Wrote provision $version to $output" >&2
if [ -z "$base_url" ]; then
  echo "With no --base-url, bootstrap.sh works from that folder, or with PROVISION_RELEASE_URL" >&2
fi
