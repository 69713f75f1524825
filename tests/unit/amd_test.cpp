#include "binary/hip_bundles.h"
#include "spec/key_guess.h"
#include "spec/key_scanner.h"
#include "spec/rocm.h"
#include "unit/catch.h"
#include "unit/hip_samples.h"

namespace provision {
namespace {

Arch amd_gpu(const char* text) {
  return Arch::parse(text).value();
}

Fatbin hip_code_in(const std::string& section) {
  Fatbin fatbin;
  read_hip_bundles(section, fatbin);
  return fatbin;
}

}  // namespace

TEST_CASE("AMD's code runs on its own processor, or on its generic target's") {
  const auto runs = [](const char* target, const char* gpu) {
    return GpuCode::of_hip_targets(to_archs({target})).runs_on(amd_gpu(gpu));
  };
  CHECK(runs("gfx1030", "gfx1030"));
  CHECK_FALSE(runs("gfx1030", "gfx1031"));
  CHECK(runs("gfx10-3-generic", "gfx1031"));
  CHECK_FALSE(runs("gfx9-generic", "gfx908"));
  CHECK(runs("gfx90a", "gfx90a:sramecc+:xnack-"));
  CHECK(runs("gfx90a:xnack-", "gfx90a:sramecc+:xnack-"));
  CHECK_FALSE(runs("gfx90a:sramecc-", "gfx90a:sramecc+:xnack-"));
  CHECK(runs("amdgcnspirv", "gfx1250"));
  CHECK_FALSE(runs("amdgcnspirv", "sm90"));
  CHECK_FALSE(GpuCode{{}, {Arch{50}}}.runs_on(amd_gpu("gfx942")));
}

TEST_CASE("a key's gfx part reads back, and implies ROCm") {
  CHECK(parse_key("torch2.12.0+rocm7.2-py3.12-gfx942-gfx90a").str() ==
        "torch2.12.0+rocm7.2-py3.12-gfx90a-gfx942");
  CHECK(parse_key("torch2.12-mi300x").str() == "torch2.12+rocm-gfx942");
  CHECK(parse_key("gfx12-generic-gfx942").str() == "rocm-gfx942-gfx1200-gfx1201");
  CHECK(parse_key("rocm-py3.12").str() == "rocm-py3.12");
  CHECK(has(failure_of([] { parse_key("cu128-gfx942"); }), "only a ROCm build"));
  CHECK(has(failure_of([] { parse_key("sm90-gfx942"); }), "only a CUDA build"));
  CHECK(has(failure_of([] { parse_key("gfx94x"); }), "not understood"));
}

TEST_CASE("an address gives the key that stored locks were made with") {
  CHECK(guess_key("https://h.invalid/mi300x/gfx942/k_rocm-1-py3-none-any.whl").key.str() == "any");
}

TEST_CASE("a device package is needed on the GPUs that its name stands for") {
  const Archs strix{amd_gpu("gfx1151")};
  for (const char* name : {"gfx1151", "gfx11", "gfx11-5", "gfx115x", "gfx1250-strict"})
    CHECK(is_needed_on(std::string("a-device-") + name, strix));
  for (const char* name : {"gfx1150", "gfx9", "gfx12-0", "gfx110x", "gfx90a"})
    CHECK_FALSE(is_needed_on(std::string("a-device-") + name, strix));
  CHECK(is_needed_on("a-device-gfx90a", {}));
}

TEST_CASE("each version of a compressed bundle is passed over by its own size") {
  std::string section;
  for (const int version : {1, 2, 3}) {
    section += compressed_bundle(plain_bundle({fmt::format("gfx110{}", version)}), version);
    section.resize((section.size() + 4095) / 4096 * 4096);
  }
  const Fatbin fatbin = hip_code_in(section + plain_bundle({"gfx1101"}));
  CHECK(fatbin.all_targets().describe() == "gfx1101, gfx1102, gfx1103");
  CHECK(fatbin.share(amd_gpu("gfx1102")) == 0.5);
  CHECK_FALSE(fatbin.partly_unread);
}

TEST_CASE("a bundle that is cut short is unread, and no error") {
  for (const std::string& whole :
       {plain_bundle({"gfx942"}), compressed_bundle(plain_bundle({"gfx942"}), 3)}) {
    for (size_t length = 1; length < whole.size(); ++length) {
      const Fatbin fatbin = hip_code_in(whole.substr(0, length));
      REQUIRE(fatbin.partly_unread);
      REQUIRE(fatbin.containers.empty());
    }
  }
}

}  // namespace provision
