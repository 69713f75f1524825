#include "rows/rows.h"
#include "spec/key_scanner.h"
#include "unit/catch.h"

namespace provision {

namespace {

/// The complete rows of pins given as "name key".
Strings rows_for(const Strings& pins) {
  Manifest manifest;
  for (const std::string& pin : pins)
    manifest.pins.push_back({.name = before(pin, " "),
                             .key = parse_key(after(pin, " ")),
                             .optional = pin.starts_with("optional")});
  Strings names;
  for (const Row& row : rows_of(manifest, {{3, 12}})) {
    if (row.is_complete()) names.push_back(row.name);
  }
  return names;
}

}  // namespace

TEST_CASE("keys fill in each other's open parts") {
  CHECK(rows_for({"a torch2.10+cu12", "b torch2.10.0+cu128-sm90", "c any",
                  "d torch2.9andhigher"}) == Strings{"torch2.10.0+cu128-py3.12-sm90"});
}

TEST_CASE("rows are not made from parts of unrelated builds") {
  CHECK(rows_for({"a torch2.9.0+cu126", "a torch2.10.0+cu128"}) ==
        Strings{"torch2.9.0+cu126-py3.12", "torch2.10.0+cu128-py3.12"});
  CHECK(rows_for({"a torch2.9", "b torch2.10"}).empty());
}

TEST_CASE("a row has the GPUs that all its builds serve") {
  CHECK(rows_for({"a sm80-90", "b sm86-120"}) == Strings{"py3.12-sm86"});
}

TEST_CASE("an optional package also leaves a row without it") {
  CHECK(rows_for({"a cu12", "optional cu12-sm90"}) == Strings{"cu12-py3.12", "cu12-py3.12-sm90"});
}

TEST_CASE("torch's own ABI picks between two builds") {
  CHECK(rows_for({"a torch2.6.0+cu124-cxx11abiTrue", "a torch2.6.0+cu124-cxx11abiFalse"}) ==
        Strings{"torch2.6.0+cu124-py3.12-cxx11abiFalse"});
}

TEST_CASE("many packages with many builds do not multiply") {
  Strings pins;
  for (int package = 0; package < 30; ++package) {
    for (int minor = 7; minor < 17; ++minor)
      pins.push_back(fmt::format("p{} torch2.{}+cu128", package, minor));
  }
  CHECK(rows_for(pins).size() == 10);
}

TEST_CASE("the worked example of ARCHITECTURE.md gives its rows") {
  CHECK(rows_for({"flash torch2.9+cu12", "flash torch2.10+cu12", "sage torch2.10.0+cu128-sm90",
                  "sage torch2.10.0+cu128-sm120"}) ==
        Strings{"torch2.10.0+cu128-py3.12-sm90", "torch2.10.0+cu128-py3.12-sm120"});
}

TEST_CASE("builds share a row only if every part of their keys agrees") {
  const std::vector<std::pair<Strings, Strings>> cases{{{"a py3.11", "b any"}, {"py3.11"}},
                                                       {{"a py3.13", "b py3.13t"}, {}},
                                                       {{"a aarch64", "b any"}, {"py3.12-aarch64"}},
                                                       {{"a aarch64", "b x86_64"}, {}},
                                                       {{"a cu126", "b cu130"}, {}},
                                                       {{"a cpu", "b sm90"}, {}},
                                                       {{"a rocm6.4", "b cu128"}, {}},
                                                       {{"a torch2.9andhigher", "b torch2.8"}, {}},
                                                       {{"a sm90a", "b sm100a"}, {}},
                                                       {{"a ptx80", "b sm120"}, {"py3.12-sm120"}}};
  for (const auto& entry : cases) {
    INFO(join(entry.first, ", "));
    CHECK(rows_for(entry.first) == entry.second);
  }
}

TEST_CASE("an incomplete row says which package is missing, and what its builds are for") {
  const Manifest manifest{.pins = {{.name = "a", .key = parse_key("torch2.9")}},
                          .rows = {{.name = "new", .key = parse_key("torch2.10")}}};
  const std::vector<Row> rows = rows_of(manifest, {{3, 12}});
  REQUIRE(rows.size() == 1);
  REQUIRE(rows[0].problems.size() == 1);
  const Mismatch& problem = rows[0].problems[0];
  CHECK(problem.subject == "a");
  CHECK(problem.causes.at(0).part == Part::torch);
  CHECK(problem.describe() == "a is for torch 2.9");
}

}  // namespace provision
