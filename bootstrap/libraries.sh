#!/bin/sh
# Makes the new folder PREFIX, with the static libraries that a release for MACHINE links, and the system lacks.
# bootstrap/release.sh runs it. The system's apt sources and architectures stay as they are.
#
#   bootstrap/libraries.sh MACHINE PREFIX
set -eu

machine=$1
mkdir "$2"
prefix=$(realpath "$2")
work=$prefix/work
triplet=$machine-linux-gnu

# The distribution's own apt sources, for both binary and source packages.
write_source_lists() {
  if [ -f /etc/apt/sources.list ]; then
    sed -n '/^deb[[:space:]]/{p;s/^deb/deb-src/p;}' /etc/apt/sources.list >"$1/main.list"
  fi
  for name in debian ubuntu; do
    if [ -f "/etc/apt/sources.list.d/$name.sources" ]; then
      sed 's/^Types:.*/Types: deb deb-src/' "/etc/apt/sources.list.d/$name.sources" >"$1/$name.sources"
    fi
  done
}

private_apt() {
  if [ "$machine" = aarch64 ]; then architecture=arm64; else architecture=amd64; fi
  apt-get -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/apt/sources" \
    -o Dir::State::Lists="$work/apt/lists" -o Dir::State::status=/dev/null \
    -o Dir::Cache="$work/apt/cache" -o APT::Architecture="$architecture" \
    -o APT::Architectures="$architecture" "$@"
}

fetch_sources() {
  private_apt source --download-only --only-source curl libisal fmtlib libarchive
  for name in curl libisal fmtlib libarchive; do
    dpkg-source --extract "$name"_*.dsc "$name"
  done
}

# What a native build finds on the system: the other machine's headers and archives.
unpack_foreign_packages() {
  set -- libcurl4-openssl-dev libssl-dev libnghttp2-dev zlib1g-dev libyaml-cpp-dev libzstd-dev liblzma-dev
  private_apt download "$@"
  for package in "$@"; do
    dpkg-deb --extract "$package"_*.deb foreign
    dpkg-deb --field "$package"_*.deb Version >"$prefix/$package.version"
  done
  cp -R foreign/usr/include/. "foreign/usr/include/$triplet/." "$prefix/include"
  cp "foreign/usr/lib/$triplet"/*.a "$prefix/lib"
}

# The distribution's libcurl.a needs Kerberos, LDAP and more.
build_curl() {
  cmake -S curl -B curl-build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_C_COMPILER="$triplet-gcc" "$@" \
    -DCMAKE_C_FLAGS_RELEASE=-O2 -DBUILD_SHARED_LIBS=OFF -DBUILD_CURL_EXE=OFF -DBUILD_TESTING=OFF \
    -DBUILD_EXAMPLES=OFF -DBUILD_LIBCURL_DOCS=OFF -DBUILD_MISC_DOCS=OFF -DENABLE_CURL_MANUAL=OFF \
    -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DUSE_NGHTTP2=ON -DCURL_ZLIB=ON -DCURL_BROTLI=OFF \
    -DCURL_ZSTD=OFF -DUSE_LIBIDN2=OFF -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF \
    -DCURL_DISABLE_NTLM=ON -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none
  cmake --build curl-build
  cp curl-build/lib/libcurl.a "$prefix/lib/libcurl.a"
}

# Its libarchive.a needs libxml2, Nettle and more. Only tar, gzip, xz, zstd and writing a plain zip
# are used.
build_libarchive() {
  for part in ACL BZip2 CAT CNG CPIO EXPAT ICONV LIBB2 LIBGCC LIBXML2 LZ4 OPENSSL PCREPOSIX \
    PCRE2POSIX TAR TEST UNZIP WERROR XATTR; do
    set -- "$@" "-DENABLE_$part=OFF"
  done
  cmake -S libarchive -B libarchive-build -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_COMPILER="$triplet-gcc" -DCMAKE_C_FLAGS_RELEASE=-O2 "$@"
  cmake --build libarchive-build --target archive_static
  cp libarchive-build/libarchive/libarchive.a "$prefix/lib/libarchive.a"
  cp libarchive/libarchive/archive.h libarchive/libarchive/archive_entry.h "$prefix/include"
}

# The distribution has no static ISA-L.
build_isal() {
  make -C libisal -f Makefile.unx -j "$(nproc)" units='igzip crc' host_cpu="$machine" \
    arch="${1:-}" CC="$triplet-gcc" AR="$triplet-ar" lib
  cp libisal/bin/isa-l.a "$prefix/lib/libisal.a"
}

# Nor a static fmt.
build_fmt() {
  "$triplet-g++" -std=c++20 -O2 -I fmtlib/include -c fmtlib/src/format.cc -o format.o
  "$triplet-ar" rcs "$prefix/lib/libfmt.a" format.o
}

mkdir -p "$prefix/lib" "$prefix/include" "$work/apt/sources" "$work/apt/lists/partial" "$work/apt/cache"
cd "$work"
write_source_lists "$work/apt/sources"
private_apt update
fetch_sources
if [ "$machine" = "$(uname -m)" ]; then
  build_curl
  build_libarchive
  build_isal
else
  unpack_foreign_packages
  build_curl -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$machine" \
    -DCMAKE_C_STANDARD_LIBRARIES="$prefix/lib/libz.a" -DCURL_USE_PKGCONFIG=OFF
  build_libarchive -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$machine"
  build_isal "$machine"
fi
build_fmt
cd "$prefix"
rm -rf "$work"
