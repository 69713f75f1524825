#include <random>

#include "oci/layer_reader.h"
#include "oci/spliced_gzip.h"
#include "spec/image_name.h"
#include "unit/catch.h"
#include "util/replacement.h"
#include "util/root.h"

namespace provision {

TEST_CASE("libarchive reads back every path, target and number of a tar header") {
  const TempDir scratch(fs::current_path());
  std::mt19937 random(30);
  std::vector<std::pair<std::string, TarEntry>> written;
  SplicedGzip gzip(scratch.path() / "own");
  Sha256 hash;
  const auto write = [&](const std::string& bytes) {
    hash.update(bytes);
    gzip.compress(bytes);
  };
  // Around each of the format's limits: 100, 155 and 255 bytes, and a record of 1,000.
  for (size_t length = 1; length < 1010; ++length) {
    std::string path(length, 'a');
    for (size_t at = 1 + random() % 160; at + 1 < length; at += 2 + random() % 160) path[at] = '/';
    const TarEntry entry{.kind = TarEntry::Kind::link,
                         .mode = 0777,
                         .owner = static_cast<uint32_t>(random() >> (random() % 32)),
                         .target = std::string(1 + random() % 200, 't')};
    write(tar_header(path, entry));
    written.emplace_back(path, entry);
  }
  write(tar_end());
  gzip.finish();
  write_atomically(scratch.path() / "layer", gzip.read(0, gzip.size()), Durable::no);

  LayerReader reader(scratch.path() / "layer");
  for (const auto& [path, entry] : written) {
    const LayerReader::Member member = reader.next().value();
    REQUIRE(member.path == path);
    REQUIRE(member.entry.target == entry.target);
    REQUIRE(member.entry.owner == entry.owner);
  }
  CHECK(!reader.next());
  CHECK(reader.finish() == "sha256:" + hash.finish());
}

TEST_CASE("a file of 8 GiB has its size in an extended header") {
  CHECK(has(tar_header("a", {.size = uint64_t{1} << 33U}), "19 size=8589934592\n"));
  CHECK(tar_header("a", {.size = (uint64_t{1} << 33U) - 1}).size() == 512);
}

TEST_CASE("an image's name means what it does to Docker") {
  const auto whole = [](const char* text) {
    const ImageName name = ImageName::of(text);
    return join({name.registry(), name.repository(), name.tag_or_latest()}, " ");
  };
  CHECK(whole("ubuntu:24.04") == "docker.io library/ubuntu 24.04");
  CHECK(whole("nvidia/cuda") == "docker.io nvidia/cuda latest");
  CHECK(whole("index.docker.io/python:3") == "docker.io library/python 3");
  CHECK(whole("localhost/app") == "localhost app latest");
  CHECK(whole("[::1]:5000/a/b/c:v1.tar") == "[::1]:5000 a/b/c v1.tar");
  CHECK(ImageName::of("oci:../a:b/c:1").path == "../a:b/c");
}

TEST_CASE("no path from inside an image leads out of its folder") {
  Root root("/cache/root", {});
  root.mount("/cache/python", "/opt/python");
  CHECK(root.outside("/usr/../../etc") == "/cache/root/etc");
  CHECK(root.outside("/cache/root/etc") == "/cache/root/etc");
  CHECK(root.outside("/opt/python/bin") == "/cache/python/bin");
  CHECK(root.outside("/opt/python3") == "/cache/root/opt/python3");
  CHECK(root.inside("/cache/python") == "/opt/python");
  CHECK(root.inside("/cache/root") == "/");
}

}  // namespace provision
