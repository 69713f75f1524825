#include "binary/check.h"
#include "binary/finding_text.h"
#include "binary/symbols.h"
#include "spec/libraries.h"
#include "unit/catch.h"
#include "util/replacement.h"

namespace provision {
namespace {

constexpr const char* exported_symbol = "_ZN3c104Type4makeEv";
constexpr const char* removed_symbol = "_ZN3c104Type4goneEv";

Library library_at(const std::string& path, Elf elf) {
  if (elf.machine.empty()) elf.machine = "x86_64";
  return {path, std::move(elf)};
}

Library module_at(const std::string& path, Elf elf) {
  elf.python_module = true;
  return library_at(path, std::move(elf));
}

Elf with_kernels(const Strings& cubin, const Strings& ptx = {}, const std::string& ptx_cuda = "") {
  return {.fatbin = {
              {{{to_archs(cubin), to_archs(ptx)}, 1}}, ptx_cuda, {to_archs(cubin), to_archs(ptx)}}};
}

/// What the check says of package `a`, beside a small torch, on an sm_90 GPU with CUDA 12.4.
/// `code` is its `__init__.py`.
Findings findings_for(const std::vector<Library>& libraries, const std::string& code,
                      bool this_machine = true) {
  const TempDir root(fs::temp_directory_path());
  write_atomically(root.path() / "a/__init__.py", code, Durable::no);
  const FileEntries none;
  FileEntries files{{"a/__init__.py"}};
  for (const Library& library : libraries) files.push_back({library.path});
  const Binaries torch{
      {module_at("torch/_C.so", {.needed = {"libc10.so"}, .runpath = {"$ORIGIN/lib"}}),
       library_at("torch/lib/libc10.so", {.soname = "libc10.so",
                                          .exports = {symbol_hash(exported_symbol)},
                                          .torch_exports = 1})}};
  const Binaries other{{library_at("b/libb.so", {.version_definitions = {"B_1"}})}};
  const std::vector<CheckedPackage> packages{
      {.name = "torch",
       .version = "2.10.0",
       .binaries = torch,
       .files = &none,
       .site = "/m",
       .judged = true},
      {.name = "b", .binaries = other, .files = &none, .site = "/m"},
      {.name = "a",
       .binaries = {libraries},
       .root = root.path(),
       .files = &files,
       .site = "/m",
       .judged = true,
       .pinned = true}};
  return check_binaries(packages, {.loader = {.machine = "x86_64"},
                                   .python = this_machine ? "/dev/null" : "",
                                   .python_version = {3, 12},
                                   .glibc = "2.31",
                                   .gpu = {{{"H100", {90}}}, "550.54", "12.4"}});
}

struct VerdictCase {
  const char* why;
  std::vector<Library> libraries;
  /// A part of the only message.
  const char* says = "";
  const char* code = "from . import _C";
};

void check_verdicts(const std::vector<VerdictCase>& cases, Finding::Severity severity) {
  for (const VerdictCase& c : cases) {
    INFO(c.why);
    const Findings findings = findings_for(c.libraries, c.code);
    REQUIRE(findings.size() == 1);
    INFO(message_of(findings[0]));
    CHECK(findings[0].severity == severity);
    CHECK(has(message_of(findings[0]), c.says));
    if (findings[0].is_broken()) CHECK_FALSE(fix_of(findings[0]).empty());
  }
}

}  // namespace

TEST_CASE("what will load and launch gets no finding") {
  const std::vector<VerdictCase> cases{
      {"torch has loaded its library",
       {module_at("a/_C.so", {.needed = {"libc10.so"}, .torch_imports = {exported_symbol}})}},
      {"its run path reaches another package",
       {module_at("a/_C.so", {.needed = {"libb.so"}, .runpath = {"$ORIGIN/../b"}})}},
      {"the driver comes with the host", {module_at("a/_C.so", {.needed = {"libcuda.so.1"}})}},
      {"one of two alternatives loads",
       {module_at("a/k_cu11.so", {.needed = {"libcudart.so.11"}}), module_at("a/k_cu12.so", {})}},
      {"it has machine code", {module_at("a/_C.so", with_kernels({"80", "90a"}))}},
      {"the driver compiles its PTX", {module_at("a/_C.so", with_kernels({}, {"80"}, "12.4"))}}};
  for (const VerdictCase& c : cases) {
    INFO(c.why);
    CHECK(findings_for(c.libraries, c.code).empty());
  }
}

TEST_CASE("what is certain to fail is broken") {
  check_verdicts(
      {{"a symbol of another torch",
        {module_at("a/_C.so", {.torch_imports = {exported_symbol, removed_symbol}})},
        "c10::Type::gone() (for _C.so), which torch 2.10.0 does not export"},
       {"a library that this torch lacks",
        {module_at("a/_C.so", {.needed = {"libtorch_cuda.so"}})},
        "which torch 2.10.0 does not have"},
       {"a module that the import reaches through another name",
        {module_at("a/_C.so", {}), module_at("a/k.so", {.needed = {"libcudart.so.11"}})},
        "libcudart.so.11 (for k.so), which no package supplies",
        "import a.k as kernels"},
       {"operators for another torch, though the failure is caught",
        {module_at("a/_C.so", {}), library_at("a/ops.so", {.torch_imports = {removed_symbol}})},
        "does not export",
        "try:\n  load_library(find('ops'))\nexcept OSError:\n  pass"},
       {"a module for another Python",
        {module_at("a/_C.cpython-310-x86_64-linux-gnu.so", {})},
        "which Python 3.12 cannot import"},
       {"a misplaced segment",
        {module_at("a/_C.so", {.misaligned = true})},
        "not aligned to a page"},
       {"a library that nobody has",
        {module_at("a/_C.so", {.needed = {"libnone.so"}})},
        "neither in the environment nor on this machine"},
       {"a library where the loader does not look",
        {module_at("a/_C.so", {.needed = {"libb.so"}})},
        "which b holds where the loader does not look"},
       {"a symbol version that is too new",
        {module_at(
            "a/_C.so",
            {.needed = {"libb.so"}, .runpath = {"/m/b"}, .version_needs = {{"libb.so", {"B_2"}}}})},
        "needs B_2 (for _C.so), and /m/b/libb.so goes up to B_1"},
       {"a newer glibc",
        {module_at("a/_C.so",
                   {.needed = {"libc10.so"}, .version_needs = {{"libc.so.6", {"GLIBC_2.34"}}}})},
        "GLIBC_2.34 (for _C.so), and this host has glibc 2.31"},
       {"another machine", {module_at("a/_C.so", {.machine = "aarch64"})}, "aarch64, not x86_64"},
       {"a damaged file", {{"a/_C.so", {}, "it is truncated"}}, "broken a/_C.so: it is truncated"},
       {"kernels for other GPUs",
        {module_at("a/_C.so", with_kernels({"80", "120"}))},
        "none runs on sm_90"},
       {"PTX that is newer than the driver",
        {module_at("a/_C.so", with_kernels({}, {"80"}, "12.8"))},
        "this driver supports CUDA 12.4"}},
      Finding::Severity::broken);
}

TEST_CASE("what may work all the same is doubtful") {
  check_verdicts(
      {{"a side module lacks a system library",
        {module_at("a/_C.so", {}), module_at("a/video.so", {.needed = {"libnone.so"}})},
        "that part of the package may be optional"},
       {"a plug-in beside the modules is for another torch",
        {module_at("a/_C.so", {}), library_at("a/plug.so", {.torch_imports = {removed_symbol}})},
        "that part of the package may be optional"},
       {"the package has a fallback",
        {module_at("a/_C.so", {.needed = {"libnone.so"}})},
        "may be optional",
        "try: from . import _C\nexcept ImportError: _C = None"},
       {"one library of two has no kernels",
        {module_at("a/_C.so", with_kernels({"90"})),
         module_at("a/ops.so", {.needed = {"libc10.so"}}),
         module_at("a/k.so", with_kernels({"80"}))},
        "has no kernels for sm_90 in a/k.so"}},
      Finding::Severity::doubtful);
}

TEST_CASE("for no machine in particular, its own libraries are not held against a package") {
  CHECK(findings_for({module_at("a/_C.so", {.needed = {"libm.so.6"}})}, "", false).empty());
  const Findings findings =
      findings_for({module_at("a/_C.so", {.needed = {"libGL.so"}})}, "", false);
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].is<cause::MissingLibrary>());
  CHECK_FALSE(findings[0].is_broken());
}

TEST_CASE("only known words make two libraries builds of one") {
  const auto alike = [](const char* a, const char* b) {
    return without_build_words(a, true) == without_build_words(b, true);
  };
  CHECK(alike("sm90/k.so", "sm100a/k.so"));
  CHECK(alike("k_cu118.so", "k_cuda12.4.so"));
  CHECK(alike("k_torch27.so", "k_torch210.so"));
  CHECK(alike("k.cpython-311-x86_64-linux-gnu.so", "k.abi3.so"));
  CHECK_FALSE(alike("conv2d.so", "conv3d.so"));
  CHECK_FALSE(alike("fp8.so", "fp16.so"));
  CHECK_FALSE(alike("fa2.so", "fa3.so"));
  CHECK_FALSE(alike("k_cpu.so", "k_cuda.so"));
}

TEST_CASE("a Jetson runs only its own machine code") {
  const auto runs = [](const Strings& cubin, int gpu, const char* cuda) {
    return usable_on({to_archs(cubin)}, {gpu}, cuda).runs_on({gpu});
  };
  CHECK(runs({"87"}, 87, "12.6"));
  CHECK_FALSE(runs({"80", "86"}, 87, "12.6"));
  CHECK(runs({"80"}, 87, "13.2"));
  CHECK_FALSE(runs({"87"}, 89, "12.6"));
  CHECK_FALSE(runs({"101"}, 103, "12.9"));
}

}  // namespace provision
