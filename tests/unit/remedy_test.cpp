#include "check/remedy.h"
#include "check/row_verdict.h"
#include "doctor/repair.h"
#include "unit/catch.h"
#include "unit/project_in_folders.h"

namespace provision {
namespace {

Cause lacking(const std::string& library, cause::MissingLibrary::Supplier supplier) {
  return cause::MissingLibrary{{library, "_C.so"}, supplier};
}

}  // namespace

TEST_CASE("a finding has one remedy, of which apply makes a limit") {
  using Kind = Remedy::Kind;
  using Supplier = cause::MissingLibrary::Supplier;
  struct Case {
    Cause cause;
    Kind kind;
    std::string limit;
    bool rules_out_family;
  };
  const std::vector<Case> cases{
      {cause::OldNumpyAbi{}, Kind::requirement, "numpy<2", true},
      {cause::MissingSymbols{{"f"}}, Kind::torch, "torch!=2.10.*", true},
      {lacking("libtorch_new.so", Supplier::torch), Kind::torch, "torch!=2.10.*", false},
      {lacking("libcudart.so.13", Supplier::cuda), Kind::cuda, "13", false},
      {lacking("libcublas.so.12", Supplier::cuda), Kind::cuda, "", false},
      {lacking("libown.so", Supplier::own_wheel), Kind::reinstall, "", true},
      {cause::NoKernels{}, Kind::gpu, "", false},
      {cause::DriverNotLinked{{"cuInit"}}, Kind::gpu, "", true},
      {cause::PtxTooNew{}, Kind::none, "", false}};
  const LockedRow row{.key = {.torch = "2.10.0", .backend = Backend::cuda("12.8")},
                      .packages = {{.name = "a", .origin = Origin::on_index(IndexRef::pypi())}}};
  for (const Case& c : cases) {
    const Finding finding{"a", "", c.cause};
    INFO(message_of(finding));
    CHECK(remedy_for(finding).kind == c.kind);
    const RowVerdict verdict = RowVerdict::of({finding}, row, {.required = {"a"}});
    const Strings limits = each_of(verdict.limits, [](const Limit& limit) {
      return limit.requirement ? limit.requirement->str() : limit.cuda;
    });
    CHECK(join(limits, " ") == c.limit);
    CHECK(verdict.rules_out_family == c.rules_out_family);
  }
}

TEST_CASE("a repair changes as little as mends the findings, and says what it cannot mend") {
  struct Case {
    Strings installed;
    Cause cause;
    Strings steps;
    size_t unsolved = 0;
  };
  const std::vector<Case> cases{
      {{"a 1 b"}, cause::UnmetRequirement{"b", "b"}, {"+ b 3"}},
      {{"a 1 b>=2", "b 1", "c 1 b<3"}, cause::UnmetRequirement{"b>=2", "b", "1"}, {"~ b 1 -> 2"}},
      {{"a 1", "numpy 2.3"}, cause::OldNumpyAbi{}, {"~ numpy 2.3 -> 1.26"}},
      {{"a 1", "numpy 2.3", "c 1 numpy>=2"}, cause::OldNumpyAbi{}, {"~ a 1 -> 2"}},
      {{"a 2", "numpy 2.3", "c 1 numpy>=2"}, cause::OldNumpyAbi{}, {}, 1},
      {{"a 1"}, cause::MissingFiles{1, 2}, {"= a 1 again"}},
      {{"a 1"}, cause::PtxTooNew{}, {}}};
  for (const Case& c : cases) {
    INFO(join(c.installed, "; "));
    ProjectInFolders project("", {"a 1", "a 2", "b 1", "b 2", "b 3", "numpy 1.26", "numpy 2.3"});
    Examination examination{
        .environment = Environment::venv(project.root.path() / "venv", {.version = {3, 12}}),
        .host = {.platform = "x86_64", .glibc = "2.36", .fixed_python = {3, 12}},
        .findings = {{"a", "", c.cause}}};
    const fs::path& site = examination.environment.purelib;
    for (const std::string& package : c.installed) {
      const Strings parts = words(package);
      write_atomically(site / fmt::format("{}-{}.dist-info/METADATA", parts[0], parts[1]),
                       metadata_text(parts), Durable::no);
    }
    examination.installed = list_distributions({site});
    Finder finder = project.workspace.finder({});
    const Repair repair = Repair::plan(examination, project.services,
                                       project.workspace.builder.sync_services(), finder, {}, {});
    CHECK(each_of(repair.steps, &Repair::Step::text) == c.steps);
    CHECK(repair.unsolved.size() == c.unsolved);
  }
}

}  // namespace provision
