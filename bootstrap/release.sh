#!/bin/sh
# Builds a release for this machine's architecture. See docs/bootstrap.md.
set -eu

checkout=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
build=${PROVISION_BUILD_DIR:-$checkout/build-release}
size_limit=15000000

usage() {
  cat <<'TEXT'
Usage: bootstrap/release.sh [--base-url URL] [--output DIR] [--stamp-only]

  --base-url URL  Where the folder will be served; stamped into bootstrap.sh
  --output DIR    The folder to write (dist/ in the checkout)
  --stamp-only    Build nothing: write SHA256SUMS and bootstrap.sh for the binaries in the folder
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

# The distribution's own apt sources, as source repositories.
write_source_lists() {
  if [ -f /etc/apt/sources.list ]; then
    sed -n 's/^deb[[:space:]]/deb-src /p' /etc/apt/sources.list >"$1/main.list"
  fi
  for name in debian ubuntu; do
    if [ -f "/etc/apt/sources.list.d/$name.sources" ]; then
      sed 's/^Types:.*/Types: deb-src/' "/etc/apt/sources.list.d/$name.sources" >"$1/$name.sources"
    fi
  done
}

# apt with lists of its own, so that the system's stay as they are.
private_apt() {
  apt-get -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/apt/sources" \
    -o Dir::State::Lists="$work/apt/lists" -o Dir::Cache="$work/apt/cache" "$@"
}

fetch_sources() (
  mkdir -p "$work/apt/sources" "$work/apt/lists/partial" "$work/apt/cache"
  write_source_lists "$work/apt/sources"
  cd "$work"
  quietly private_apt update
  quietly private_apt source --download-only --only-source curl libisal fmtlib
  for name in curl libisal fmtlib; do
    quietly dpkg-source --extract "$name"_*.dsc "$name"
  done
)

# The distribution's libcurl.a needs Kerberos, LDAP and more.
build_curl() {
  quietly cmake -S "$work/curl" -B "$work/curl-build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_C_FLAGS_RELEASE=-O2 -DBUILD_SHARED_LIBS=OFF -DBUILD_CURL_EXE=OFF -DBUILD_TESTING=OFF \
    -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DUSE_NGHTTP2=ON -DCURL_ZLIB=ON -DCURL_BROTLI=OFF \
    -DCURL_ZSTD=OFF -DUSE_LIBIDN2=OFF -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF \
    -DCURL_DISABLE_NTLM=ON -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none
  quietly cmake --build "$work/curl-build"
  cp "$work/curl-build/lib/libcurl.a" "$prefix/lib/libcurl.a"
}

# The distribution has no static ISA-L.
build_isal() {
  quietly make -C "$work/libisal" -f Makefile.unx -j "$(nproc)" units='igzip crc' lib
  cp "$work/libisal/bin/isa-l.a" "$prefix/lib/libisal.a"
}

# Nor a static fmt.
build_fmt() {
  quietly g++ -std=c++20 -O2 -I "$work/fmtlib/include" -c "$work/fmtlib/src/format.cc" -o "$work/format.o"
  ar rcs "$prefix/lib/libfmt.a" "$work/format.o"
}

# Rebuilt when the packages whose headers they must match, or the recipes above, change.
build_libraries() {
  prefix=$build/libraries
  work=$build/sources
  recipe=$(dpkg-query --show libcurl4-openssl-dev libisal-dev libfmt-dev libssl-dev &&
    sed -n '/^build_curl()/,/^}/p; /^build_isal()/,/^}/p; /^build_fmt()/,/^}/p' "$checkout/bootstrap/release.sh")
  if [ "$(cat "$prefix/recipe" 2>/dev/null)" = "$recipe" ]; then return; fi
  echo "Building static curl, ISA-L and fmt from the distribution's source packages" >&2
  rm -rf "$prefix" "$work"
  mkdir -p "$prefix/lib"
  fetch_sources
  build_curl
  build_isal
  build_fmt
  printf '%s\n' "$recipe" >"$prefix/recipe"
  rm -rf "$work"
}

build_program() {
  # shellcheck disable=SC2086 # The variable holds several arguments.
  quietly cmake -S "$checkout" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DPROVISION_STATIC=ON -DCMAKE_PREFIX_PATH="$prefix" ${PROVISION_CMAKE_ARGS:-}
  cmake --build "$build" --target provision >&2
  if readelf --program-headers --dynamic "$build/provision" | grep -q 'INTERP\|NEEDED'; then
    fail "$build/provision is not fully static"
  fi
  size=$(wc -c <"$build/provision")
  [ "$size" -lt $size_limit ] || fail "the binary has $size bytes; the limit is $size_limit"
}

heading() {
  printf '\n======== %s ========\n\n' "$1"
}

# The copyright file of each package that is compiled in, then the licences that those refer to.
print_licences() {
  boost=$(dpkg-query --search /usr/include/boost/version.hpp | cut -d: -f1)
  runtime=libstdc++-$(g++ -dumpversion)-dev
  echo "provision $version for $machine holds code from these distribution packages."
  echo "\`apt-get source PACKAGE=VERSION\` fetches the source of each."
  set --
  for package in libc6-dev "$runtime" libcurl4-openssl-dev libssl-dev libnghttp2-dev zlib1g-dev \
    libisal-dev libfmt-dev libspdlog-dev libtomlplusplus-dev libcli11-dev nlohmann-json3-dev \
    libutfcpp-dev libyaml-cpp-dev "$boost"; do
    heading "$(dpkg-query --show --showformat '${Package} ${Version}' "$package")"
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

build_release() {
  machine=$(uname -m)
  case $(uname -s)-$machine in
    Linux-x86_64 | Linux-aarch64) ;;
    *) fail "releases are built on Linux, for x86_64 or aarch64" ;;
  esac
  command -v dpkg-query >/dev/null || fail "releases are built on Debian or Ubuntu"
  "$checkout/bootstrap/packages.sh" release
  mkdir -p "$build"
  build=$(CDPATH='' cd -- "$build" && pwd)
  build_libraries
  build_program
  print_licences >"$build/licences.txt"
  mkdir -p "$output"
  for old in x86_64 aarch64; do
    rm -f "$output/provision-$old" "$output/THIRD-PARTY-LICENSES-$old.txt"
  done
  cp "$build/provision" "$output/provision-$machine"
  cp "$build/licences.txt" "$output/THIRD-PARTY-LICENSES-$machine.txt"
}

checksum_for() {
  if [ -f "$output/provision-$1" ]; then sha256sum <"$output/provision-$1" | cut -d' ' -f1; fi
}

stamp() {
  x86_64=$(checksum_for x86_64)
  aarch64=$(checksum_for aarch64)
  [ -n "$x86_64$aarch64" ] || fail "$output has no provision-x86_64 or provision-aarch64"
  escaped_url=$(printf %s "${base_url%/}" | sed 's/[&|]/\\&/g')
  sed -e "s|^\( *release_version=\)''|\1'$version'|" \
    -e "s|^\( *release_url=\)''|\1'$escaped_url'|" \
    -e "s|^\( *release_sha256_x86_64=\)''|\1'$x86_64'|" \
    -e "s|^\( *release_sha256_aarch64=\)''|\1'$aarch64'|" \
    "$checkout/bootstrap/bootstrap.sh" >"$output/bootstrap.sh"
  chmod 755 "$output/bootstrap.sh" "$output"/provision-*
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
while [ $# -gt 0 ]; do
  case $1 in
    --base-url=*) base_url=${1#*=} ;;
    --output=*) output=${1#*=} ;;
    --base-url | --output)
      [ -n "${2:-}" ] || fail "$1 needs a value" 2
      if [ "$1" = --output ]; then output=$2; else base_url=$2; fi
      shift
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
