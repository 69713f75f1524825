#include "rows/selection.h"

#include "rows/rows.h"
#include "spec/key_scanner.h"
#include "unit/catch.h"

namespace provision {
namespace {

/// One row for each key, as builds of one package give them.
std::vector<Candidate> candidates_for(const Strings& keys) {
  Manifest manifest;
  for (const std::string& key : keys) manifest.pins.push_back({.name = "a", .key = parse_key(key)});
  std::vector<Candidate> candidates;
  for (const Row& row : rows_of(manifest, {{3, 12}})) candidates.push_back({row});
  return candidates;
}

/// An empty `gpu` is a host that shows none.
Host host_with(const std::string& gpu, const std::string& driver = "") {
  Host host{.platform = "x86_64", .glibc = "2.35", .pythons = {{3, 12}, {3, 11}}};
  if (!gpu.empty()) host.override_gpus({gpu});
  if (!driver.empty()) host.override_driver(driver);
  return host;
}

std::string best_row(const Strings& keys, const Host& host) {
  const std::vector<Candidate> candidates = candidates_for(keys);
  return or_throw(fitting_rows(candidates, host, {}, "m")).at(0).row.name;
}

}  // namespace

TEST_CASE("the best row that fits is chosen") {
  struct Case {
    const char* why;
    Strings keys;
    Host host;
    std::string chosen;
  };
  Host with_old_torch = host_with("h100", "580");
  with_old_torch.torch = {.key = key_of_torch("2.9.0+cu128")};
  const Strings two_torches{"torch2.9.0+cu128", "torch2.10.0+cu128"};
  const Strings two_cudas{"torch2.10.0+cu128", "torch2.10.0+cu130"};
  const std::vector<Case> cases{
      {"the newest torch", two_torches, host_with("h100", "580"), "torch2.10.0+cu128-py3.12"},
      {"unless another is installed", two_torches, with_old_torch, "torch2.9.0+cu128-py3.12"},
      {"the newest CUDA", two_cudas, host_with("h100", "580"), "torch2.10.0+cu130-py3.12"},
      {"that the driver runs", two_cudas, host_with("h100", "550"), "torch2.10.0+cu128-py3.12"},
      {"the older if it is unknown", two_cudas, host_with("h100"), "torch2.10.0+cu128-py3.12"},
      {"the GPU's own target", {"sm80", "sm89"}, host_with("l40s"), "py3.12-sm89"},
      {"a target that it runs", {"sm80", "sm90"}, host_with("l40s"), "py3.12-sm80"},
      {"the Python in use", {"py3.11", "py3.12", "py3.13"}, host_with("h100"), "py3.12"},
      {"one that is present", {"py3.11", "py3.13"}, host_with("h100"), "py3.11"},
      {"CUDA for a GPU", {"cpu", "cu128"}, host_with("h100"), "cu128-py3.12"},
      {"the CPU when asked", {"cpu", "cu128"}, host_with("none"), "cpu-py3.12"}};
  for (const Case& c : cases) {
    INFO(c.why);
    CHECK(best_row(c.keys, c.host) == c.chosen);
  }
}

TEST_CASE("each mismatch names the part that fails") {
  struct Case {
    std::string key;
    Host host;
    std::string field;
  };
  Host in_a_venv = host_with("h100");
  in_a_venv.fixed_python = {3, 11};
  const std::vector<Case> cases{
      {"aarch64", host_with("h100"), "platform"},     {"py3.12", in_a_venv, "python"},
      {"cu130", host_with("h100", "570"), "driver"},  {"sm90a", host_with("b200"), "gpu"},
      {"torch2.6.0+cu124", host_with("b200"), "gpu"}, {"cpu", host_with("h100"), "gpu"},
      {"rocm6.4", host_with("h100"), "gpu"},          {"torch25.04", host_with("h100"), "torch"}};
  for (const Case& c : cases) {
    INFO(c.key);
    const Mismatches found = mismatches_of(candidates_for({c.key}).at(0), c.host);
    REQUIRE(found.size() == 1);
    CHECK(found[0].topic_name() == c.field);
    CHECK(has(failure_of([&] { best_row({c.key}, c.host); }), found[0].describe()));
  }
}

TEST_CASE("a host that shows no GPU does not choose between kinds of hardware") {
  for (const Strings& keys : {Strings{"cpu", "cu128"}, Strings{"sm80", "sm90"}})
    CHECK(has(failure_of([&] { best_row(keys, host_with("")); }), "rows for different hardware"));
  CHECK(best_row({"cu126", "cu130"}, host_with("")) == "cu126-py3.12");
}

TEST_CASE("a row is named whole, or by parts of its key") {
  const auto candidates = candidates_for({"torch2.9.0+cu128-sm90", "torch2.10.0+cu128-sm80"});
  const std::vector<std::pair<std::string, size_t>> cases{
      {"torch2.9.0+cu128-py3.12-sm90", 1}, {"torch2.10", 1}, {"cu12", 2}, {"sm80", 1}};
  for (const auto& entry : cases) {
    INFO(entry.first);
    CHECK(rows_named(candidates, entry.first).size() == entry.second);
  }
  CHECK(has(failure_of([&] { rows_named(candidates, "torch2.1"); }), "there is no row"));
}

}  // namespace provision
