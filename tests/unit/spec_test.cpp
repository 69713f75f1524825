#include "spec/cuda.h"
#include "spec/key_guess.h"
#include "spec/key_scanner.h"
#include "spec/origin.h"
#include "spec/requirement.h"
#include "spec/torch.h"
#include "spec/url.h"
#include "unit/catch.h"

namespace provision {

TEST_CASE("keys are read in publishers' spellings and written in one") {
  CHECK(parse_key("py312-pt211-cu13-sm80-90").str() == "torch2.11+cu13-py3.12-sm80-90");
  CHECK(parse_key("arm64_Torch-2.6.0_cuda12.4_cxx11abiFALSE").str() ==
        "torch2.6.0+cu124-cxx11abiFalse-aarch64");
  CHECK(parse_key("torch2.9andhigher+rocm6.4-py3.13t").str() ==
        "torch2.9andhigher+rocm6.4-py3.13t");
}

TEST_CASE("a hand-written key may hold nothing unclear") {
  CHECK(has(failure_of([] { parse_key("torhc2.10"); }), "did you mean `torch`"));
  CHECK(has(failure_of([] { parse_key("torch210"); }), "2.1.0 or 2.10"));
  CHECK(has(failure_of([] { parse_key("cu128-cu130"); }), "twice"));
}

TEST_CASE("an address gives what it states and no more") {
  const auto key = [](const std::string& folder, const std::string& stem) {
    return guess_key(
               fmt::format("https://host.invalid/{}/{}-cp311-cp311-linux_x86_64.whl", folder, stem))
        .key.str();
  };
  CHECK(key("x", "k-1+torch210cu121") == "torch2.1.0+cu121-py3.11");
  CHECK(key("x", "k-1%2Btorch210cu130") == "torch2.10+cu130-py3.11");
  CHECK(key("cu128", "k-1+cu12torch2.7") == "torch2.7+cu128-py3.11");
  CHECK(key("L40S/x_86_64/torch-2.11-cuda-13.0", "k-1") == "torch2.11+cu130-py3.11-sm89");
  CHECK(key("my_torch-2.1/gpt2.5/4090", "my_torch-2.1") == "py3.11");
}

TEST_CASE("GPU code runs by the rules of its suffix") {
  const auto cubin = [](const char* arch, int gpu) {
    return GpuCode{to_archs({arch})}.runs_on({gpu});
  };
  const auto ptx = [](const char* arch, int gpu) {
    return GpuCode{{}, to_archs({arch})}.runs_on({gpu});
  };
  CHECK(cubin("80", 89));
  CHECK(cubin("100f", 103));
  CHECK(ptx("80", 120));
  CHECK_FALSE(cubin("86", 80));
  CHECK_FALSE(cubin("120", 100));
  CHECK_FALSE(cubin("100a", 103));
  CHECK_FALSE(ptx("90a", 100));
  CHECK_FALSE(ptx("100f", 120));
  CHECK(arch_of_model("NVIDIA RTX 6000 Ada Generation") == Arch{89});
  CHECK(arch_of_model("Quadro RTX 6000") == Arch{75});
}

TEST_CASE("a driver newer than the table rules nothing out") {
  CHECK(cuda_of_driver("570.124.06") == "12.8");
  CHECK(cuda_of_driver("999").empty());
}

TEST_CASE("markers are evaluated with extras") {
  const Requirement requirement =
      Requirement::parse("A_b[X] (>=1) ; python_version < '3.13' and extra == 'G.pu'")
          .value_or(Requirement{});
  CHECK(requirement.name == "a-b");
  CHECK(requirement.applies(marker_values({3, 9}, "x86_64"), {"g-pu"}));
  CHECK_FALSE(requirement.applies(marker_values({3, 9}, "x86_64")));
  CHECK_FALSE(Requirement::parse("a ; " + std::string(100000, '(')));
}

TEST_CASE("a URL prints no secret, and shares it only within its origin") {
  const Url url = Url::of("https://me:pw@Host.invalid:443/a/b?X-Amz-Signature=s");
  CHECK(url.stored() == "https://host.invalid/a/b");
  CHECK(url.resolve("../c").userinfo == "me:pw");
  CHECK(url.resolve("//other.invalid/c").userinfo.empty());
}

TEST_CASE("links are followed as a browser follows them") {
  const Url page = Url::of("https://h.invalid/a/b?q");
  const std::vector<std::pair<std::string, std::string>> cases{{"c", "/a/c"},
                                                               {"./c/../d", "/a/d"},
                                                               {"../../../c", "/c"},
                                                               {"/c?x=1", "/c?x=1"},
                                                               {"?page=2", "/a/b?page=2"},
                                                               {"c d+e%2B", "/a/c%20d+e%2B"},
                                                               {"c#sha256=1", "/a/c"},
                                                               {"//h.invalid/x/../c?y", "/c?y"}};
  for (const auto& entry : cases) {
    INFO(entry.first);
    CHECK(page.resolve(entry.first).str() == "https://h.invalid" + entry.second);
  }
  for (const char* text : {"h.invalid/a", "https://", "https://me:p/w@h.invalid", "https://a b/"}) {
    INFO(text);
    CHECK_FALSE(Url::parse(text).has_value());
  }
}

TEST_CASE("a backend keeps the spellings that locks hash") {
  struct Case {
    std::string text;
    Backend::Kind kind;
    std::string variant;
  };
  const std::vector<Case> cases{{"", Backend::Kind::any, ""},
                                {"12", Backend::Kind::cuda, "cu12"},
                                {"12.8", Backend::Kind::cuda, "cu128"},
                                {"cpu", Backend::Kind::cpu, "cpu"},
                                {"rocm6.4", Backend::Kind::rocm, "rocm6.4"},
                                {"xpu", Backend::Kind::xpu, "xpu"}};
  for (const Case& c : cases) {
    INFO(c.text);
    const Backend backend = Backend::parse(c.text).value_or(Backend::xpu());
    CHECK(backend.kind() == c.kind);
    CHECK(backend.str() == c.text);
    CHECK(backend.variant() == c.variant);
  }
  CHECK_FALSE(Backend::parse("metal").has_value());
  CHECK(Backend::rocm("10.0").version() > Backend::rocm("6.4").version());
  CHECK_FALSE(torch_cxx11abi(Version::of("2.6.0"), Backend::rocm("6"), "x86_64").has_value());
  CHECK(agree(Backend::cuda("12.4"), Backend::cuda("12.8")));
  CHECK_FALSE(agree(Backend::cuda("12.8"), Backend::cuda("13.0")));
}

TEST_CASE("a Python version is read in each spelling and written in one") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"3.12", "3.12"}, {"3.12.4", "3.12"}, {"cp39", "3.9"}, {"313t", "3.13t"}, {"pypy", ""}};
  for (const auto& entry : cases) CHECK(PythonVersion::of(entry.first).str() == entry.second);
  CHECK(PythonVersion(3, 9).number() < PythonVersion(3, 13, true).number());
}

TEST_CASE("an index's name reads back with its folder") {
  const IndexRef nightly = IndexRef::pytorch(Backend::cuda("12.8"), true);
  CHECK(nightly.str() == "pytorch/nightly/cu128");
  CHECK(IndexRef::parse(nightly.str()) == nightly);
  CHECK(Origin::on_index(nightly).address().empty());
}

}  // namespace provision
