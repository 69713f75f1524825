#include <random>

#include "fuzz/targets.h"
#include "unit/catch.h"
#include "unit/hip_samples.h"
#include "util/process.h"

namespace provision {

namespace {

/// Feeds a parser seeded mutations of a valid sample. Some must pass and some must not.
void mutate(bool (*target)(std::string_view), const std::string& sample, size_t rounds) {
  REQUIRE(target(sample));
  std::mt19937 chance(7);
  size_t accepted = 0;
  for (size_t round = 0; round < rounds; ++round) {
    std::string bytes = sample;
    for (size_t edits = 1 + chance() % 3; edits > 0; --edits) {
      const size_t at =
          chance() % std::min<size_t>(bytes.size(), chance() % 2 == 0 ? 4096 : SIZE_MAX);
      bytes[at] =
          chance() % 2 == 0 ? static_cast<char>(chance()) : sample[chance() % sample.size()];
    }
    if (round % 8 == 0) bytes.resize(chance() % bytes.size());
    accepted += target(bytes) ? 1 : 0;
  }
  CHECK(accepted > 0);
  CHECK(accepted < rounds);
}

std::string little_endian(std::initializer_list<uint32_t> values) {
  return {reinterpret_cast<const char*>(values.begin()), 4 * values.size()};
}

}  // namespace

TEST_CASE("no mutation of a program crashes the ELF parser") {
  mutate(fuzz_elf, read_file("/bin/true"), 20000);
}

TEST_CASE("no mutation of GPU code crashes the fatbin parser") {
  const std::string container =
      little_endian({0xBA55ED50, 0x100001, 56, 0, 2, 48, 8, 0, 0, 0, 0, 90, 0, 0, 0, 0, 0, 0});
  mutate(fuzz_fatbin, container + container, 20000);
}

TEST_CASE("no mutation of HIP's bundles is an error") {
  const std::string plain = plain_bundle({"gfx90a:xnack+", "gfx11-generic"});
  mutate(fuzz_hip, compressed_bundle(plain, 1) + plain + compressed_bundle(plain, 3), 5000);
}

TEST_CASE("no mutation of an archive escapes or lies about a size") {
  const char* pack =
      "import io, sys, zipfile\nb = io.BytesIO()\nwith zipfile.ZipFile(b, 'w', 8) as z:\n"
      "  for name in 'ab/c.py', 'ab/de/f': z.writestr(zipfile.ZipInfo(name), name * 40, "
      "8)\nsys.stdout.buffer.write(b.getvalue())";
  mutate(fuzz_zip, run({{find_program("python3"), "-c", pack}}).out, 20000);
}

TEST_CASE("metadata that is accepted reads back the same") {
  mutate(fuzz_metadata,
         "Name: a\nVersion: 1.0+b\nRequires-Dist: c[d] (>=1,<2) ; os_name == 'posix' and (extra == "
         "\"e\")\nRequires-Dist: f @ https://h.invalid/f\n",
         20000);
}

TEST_CASE("a key that is accepted reads back the same") {
  mutate(fuzz_key, "torch2.12.0+cu130-py3.12-cxx11abiTrue-sm80-90a-ptx120-aarch64", 20000);
  mutate(fuzz_key, "py313t_pt2.13.0.dev20260525_rocm6.4", 20000);
}

TEST_CASE("no mutation of an index page leads to a local file") {
  mutate(fuzz_index,
         R"(<base href="http://b.invalid/"><a href="../f/a&#x2D;1.whl#sha256=12" data-yanked>)"
         R"(<!-- x --><a href='//c.invalid/a.whl'><a href=file:///a.whl>)",
         5000);
  mutate(fuzz_index, R"({"files": [{"url": "a.whl", "filename": "b/c", "size": 1}]})", 5000);
}

TEST_CASE("requirements that are accepted read back") {
  mutate(fuzz_requirements,
         "-r 1\n--index-url=https://h.invalid\na[b]>=1 ; os_name == 'posix' \\\n --hash=sha256:1\n"
         "-e .[dev]  # ours\n\f-c 2\ngit+https://h.invalid/c.git@v1#egg=c\n\fd<2\n",
         5000);
}

TEST_CASE("no mutation of Python code crashes its reader") {
  mutate(fuzz_python,
         "try:\n  from . import (a,\n b)  # c\nexcept OSError: raise\nx = '''y'''; z = '\\''\n",
         5000);
}

}  // namespace provision
