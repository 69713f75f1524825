#include "spec/key_scanner.h"
#include "unit/catch.h"
#include "unit/project_in_folders.h"

namespace provision {

TEST_CASE("a row gets the newest versions that go together, and gives way in a fixed order") {
  struct Case {
    std::string about;
    std::string key;
    std::string manifest;
    Strings releases;
    /// Its packages and then its glibc, or a part of the conflict.
    std::string expected;
  };
  const std::string old_glibc = "@manylinux_2_28_x86_64";
  const std::string new_glibc = "@manylinux_2_34_x86_64";
  const std::vector<Case> cases{
      {"a dependent limits a version",
       "",
       R"(requires = ["a", "b"])",
       {"a 1 b<2", "b 1", "b 2"},
       "a 1, b 1"},
      {"an override overrules it",
       "",
       "requires = [\"a\"]\noverrides = [\"b>=2\"]",
       {"a 1 b<2", "b 1", "b 2"},
       "a 1, b 2"},
      {"an older version keeps the glibc floor",
       "",
       R"(requires = ["a"])",
       {"a 1 " + old_glibc, "a 2 " + new_glibc},
       "a 1, 2.28"},
      {"a parent does not go back to keep it",
       "",
       R"(requires = ["a"])",
       {"a 1", "a 2 b", "b 1 " + new_glibc},
       "a 2, b 1, 2.34"},
      {"nothing is held back once it has risen",
       "",
       R"(requires = ["a", "b"])",
       {"a 1 " + old_glibc, "a 2 " + new_glibc, "b 1 " + new_glibc},
       "a 2, b 1, 2.34"},
      {"torch gives way to its dependents",
       "",
       R"(requires = ["torch", "serve"])",
       {"torch 2.9.0", "torch 2.10.0", "serve 1", "serve 2 torch==2.9.0"},
       "torch 2.9.0, serve 2"},
      {"a companion is paired by the table",
       "",
       R"(requires = ["torch<2.10", "torchvision"])",
       {"torch 2.9.0", "torch 2.10.0", "torchvision 0.24.0", "torchvision 0.25.0"},
       "torch 2.9.0, torchvision 0.24.0"},
      {"a derived row takes another patch",
       "torch2.9.0",
       R"(requires = ["a"])",
       {"torch 2.9.0", "torch 2.9.1", "a 1 torch==2.9.1"},
       "torch 2.9.1, a 1"},
      {"PyTorch's folders are searched after PyPI",
       "cu12",
       R"(requires = ["a"])",
       {"torch 2.10.0", "torch 2.7.1+cu128", "a 1 torch==2.7.1"},
       "torch 2.7.1+cu128, a 1"},
      {"a conflict is of the row as it was asked for",
       "torch2.9.0",
       R"(requires = ["torch==2.8.0"])",
       {"torch 2.9.0", "torch 2.9.1"},
       "this row has torch 2.9.0"},
      {"the solver's reasons are passed on", "", R"(requires = ["a"])", {"a 1 b"}, "nothing fits"}};
  for (const Case& c : cases) {
    INFO(c.about);
    ProjectInFolders project(c.manifest, c.releases);
    Row row{.key = c.key.empty() ? Key{} : parse_key(c.key)};
    row.key.fill_from({.python = {3, 12}, .platform = "x86_64"});
    const auto locked =
        ProjectLocker(project.session, project.workspace.project, project.services).rehearse(row);
    if (!locked) {
      INFO(locked.why().what());
      CHECK(locked.why().is_conflict());
      CHECK(has(locked.why().what(), c.expected));
      continue;
    }
    Strings found = each_of(locked->packages, [](const LockedPackage& package) {
      return package.name + " " + package.version;
    });
    if (!locked->glibc.empty()) found.push_back(locked->glibc);
    CHECK(join(found, ", ") == c.expected);
  }
}

}  // namespace provision
