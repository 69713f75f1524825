#include "rows/rows.h"

#include "rows/key_branching.h"
#include "spec/key_scanner.h"
#include "spec/torch.h"

namespace provision {
namespace {

/// The name of one of the rows that a declared one has become.
std::string name_of_variant(const DeclaredRow& declared, const Key& stated, const Row& row,
                            bool only_one) {
  if (declared.name.empty()) return row.key.str() + (declared.host_torch ? "-host" : "");
  if (only_one) return declared.name;
  Key filled_in;
  if (stated.torch.empty()) filled_in.torch = row.key.torch;
  if (stated.backend.empty()) filled_in.backend = row.key.backend;
  if (stated.python.empty()) filled_in.python = row.key.python;
  if (stated.gpu.empty()) filled_in.gpu = row.key.gpu;
  if (stated.platform.empty()) filled_in.platform = row.key.platform;
  return fmt::format("{}/{}", declared.name, filled_in.str());
}

/// The C++ ABI that a row's extensions must have. `torch` is its pinned torch, or null.
std::optional<bool> abi_for(const Row& row, const Key& key, const Pin* torch) {
  if (torch != nullptr && torch->key.cxx11abi) return torch->key.cxx11abi;
  if (key.torch_or_higher) return key.cxx11abi;
  const auto official = torch_cxx11abi(Version::of(key.torch), key.backend, key.platform);
  // The table is of official builds. A pinned torch or an image's own may be another, and a
  // declared row is taken at its word.
  const bool surely_official = torch == nullptr && !row.host_torch && !row.declared;
  return official && (surely_official || !key.cxx11abi) ? official : key.cxx11abi;
}

class Deriver {
 public:
  Deriver(const Manifest& manifest, const PythonVersions& pythons)
      : manifest_(manifest),
        pythons_(manifest.pythons.empty() ? pythons : manifest.pythons),
        platforms_(manifest.platforms.empty() ? Strings{"x86_64"} : manifest.platforms) {
    for (const BuildSpec& build : manifest.builds) packages_.try_emplace(build.name);
    for (const Pin& pin : manifest.pins) packages_[pin.name].add(pin);
    for (const Requirement& requirement : manifest.requirements) {
      const auto exact = requirement.specifier.exact();
      if (requirement.name == "torch" && exact && requirement.marker.empty() &&
          find_named(manifest.overrides, "torch") == nullptr)
        required_torch_ = key_of_torch(exact->str());
    }
  }

  std::vector<Row> declared() const {
    std::vector<Row> rows;
    for (const DeclaredRow& declared : manifest_.rows) {
      append(rows, variants_of(declared));
      cap_rows(manifest_, rows.size());
    }
    return rows;
  }

  std::vector<Row> derived() const {
    std::set<Key> keys;
    for (const Pin& pin : manifest_.pins) {
      if (!pin.to_build && !includes(manifest_.without, pin.name)) keys.insert(pin.key);
    }
    if (keys.empty() || all_optional(packages_)) keys.insert(fallback_key());

    const KeyBrancher brancher(manifest_, packages_, manifest_.without);
    for (const Refiner refine :
         {refine_python, refine_torch, refine_backend, refine_platform, refine_abi})
      keys = brancher.branch(keys, refine);
    return rows_for(brancher.branch_gpus(keys), nullptr);
  }

 private:
  /// `declared` is null for derived rows.
  Strings left_out_of(const DeclaredRow* declared) const {
    Strings names = manifest_.without;
    if (declared != nullptr) append(names, declared->without);
    sort_unique(names);
    return names;
  }

  /// A row that leaves parts open becomes one row for each value that they take, newest first.
  std::vector<Row> variants_of(const DeclaredRow& declared) const {
    Key stated = declared.key;
    if (manifest_.platforms.empty()) stated.fill_from({.platform = "x86_64"});

    const Strings without = left_out_of(&declared);
    const KeyBrancher brancher(manifest_, packages_, without);
    std::set<Key> keys = brancher.branch({stated}, refine_python);
    // The host's torch is whatever the host has.
    if (stated.torch.empty() && !declared.host_torch) keys = brancher.branch(keys, refine_torch);
    if (stated.backend.empty() && !declared.host_torch)
      keys = brancher.branch(keys, refine_backend);
    if (stated.gpu.empty()) keys = brancher.branch_gpus(keys);

    std::vector<Row> variants = rows_for(keys, &declared);
    if (std::ranges::any_of(variants, &Row::is_complete))
      std::erase_if(variants, [](const Row& row) { return !row.is_complete(); });
    std::ranges::reverse(variants);
    for (Row& row : variants)
      row.name = name_of_variant(declared, stated, row, variants.size() == 1);
    return variants;
  }

  /// Where every pin is optional, the row for hosts that none of them fits.
  Key fallback_key() const {
    if (manifest_.pins.empty() || manifest_.pins[0].to_build ||
        includes(manifest_.without, manifest_.pins[0].name))
      return {};
    Key key = manifest_.pins[0].key;
    key.gpu = {};
    return key;
  }

  /// The key for each Python and platform that it leaves open.
  std::vector<Key> for_each_runtime(Key open) const {
    if (torch_agrees(open, required_torch_) && agree(open.backend, required_torch_.backend)) {
      refine_torch(open, required_torch_);
      refine_backend(open, required_torch_);
    }
    const PythonVersions pythons = open.python.empty() ? pythons_ : PythonVersions{open.python};
    const Strings platforms = open.platform.empty() ? platforms_ : Strings{open.platform};
    std::vector<Key> keys;
    for (const PythonVersion& python : pythons) {
      for (const std::string& platform : platforms)
        keys.emplace_back(open).fill_from({.python = python, .platform = platform});
    }
    return keys;
  }

  /// Oldest torch first. `declared` is null for derived rows.
  std::vector<Row> rows_for(const std::set<Key>& keys, const DeclaredRow* declared) const {
    std::map<Key, Row> rows;
    for (const Key& open : keys) {
      for (const Key& key : for_each_runtime(open)) {
        Row row = complete(key, declared);
        // Two keys can end as one row, and then a complete one wins.
        const auto [entry, fresh] = rows.try_emplace(row.key, row);
        if (!fresh && row.is_complete() && !entry->second.is_complete())
          entry->second = std::move(row);
        cap_rows(manifest_, rows.size());
      }
    }
    std::vector<Row> sorted;
    for (auto& [key, row] : rows) sorted.push_back(std::move(row));
    std::ranges::stable_sort(sorted, {}, [](const Row& row) { return Version::of(row.key.torch); });
    return sorted;
  }

  Row complete(Key key, const DeclaredRow* declared) const {
    Row row{.declared = declared != nullptr, .host_torch = manifest_.host_torch};
    if (declared != nullptr) {
      row.host_torch = declared->host_torch;
      row.requirements = declared->requirements;
    }

    // A pinned torch is the row's torch, whatever nearby variant the other builds name.
    const Pin* torch = nullptr;
    if (packages_.contains("torch") && !row.host_torch) torch = packages_.at("torch").best(key);
    if (torch != nullptr) {
      refine_torch(key, torch->key);
      if (!torch->key.backend.empty()) key.backend = torch->key.backend;
    }

    Key with_abi = key;
    with_abi.cxx11abi = abi_for(row, key, torch);
    row.nvcc = manifest_.nvcc_of(declared);
    row.without = left_out_of(declared);
    choose_builds(row, with_abi);
    // What the row itself requires, it gets.
    std::erase_if(row.without, [&](const std::string& name) {
      return find_named(row.requirements, name) != nullptr;
    });

    // A derived row names the ABI only where that chose a build. Others keep what was stated.
    row.key = key;
    if (!row.declared && row.is_complete()) {
      const bool abi_matters = std::ranges::any_of(
          row.pins, [](const Pin& pin) { return pin.key.cxx11abi.has_value(); });
      row.key.cxx11abi = abi_matters ? with_abi.cxx11abi : std::nullopt;
    }
    row.name = row.key.str();
    return row;
  }

  void choose_builds(Row& row, const Key& key) const {
    for (const auto& [name, builds] : packages_) {
      if (name == "torch" && row.host_torch) continue;
      const bool excluded = includes(row.without, name);
      if (const Pin* pin = excluded ? nullptr : builds.best(key)) {
        row.pins.push_back(*pin);
        continue;
      }
      // The row's own requirement takes it from the index.
      if (find_named(row.requirements, name) != nullptr) continue;
      // A row for other hardware does not need the group. A derived row is only a possibility.
      const bool is_spared = builds.is_for_group() && (row.declared || key.backend.excludes_cuda());
      if (excluded || builds.optional() || is_spared) {
        row.absent.push_back(name);
      } else {
        Mismatches causes = builds.near_misses(key);
        row.problems.push_back({.of = Mismatch::Of::row,
                                .part = causes.empty() ? Part::unbuilt : Part::build,
                                .subject = name,
                                .causes = std::move(causes)});
      }
    }
  }

  const Manifest& manifest_;
  PythonVersions pythons_;
  Strings platforms_;
  Packages packages_;
  Key required_torch_;
};

std::string why_unused(const Pin& pin, const Manifest& manifest, const std::vector<Row>& rows,
                       const std::map<std::string, std::string>& unsolved) {
  std::string why =
      manifest.rows.empty() ? "its key fits no torch build" : "no declared row fits its key";
  for (const Row& row : rows) {
    if (unfit_part_of(pin, row.key) && row.key.str() != pin.key.str()) continue;
    const std::string trouble =
        unsolved.contains(row.name) ? unsolved.at(row.name) : row.describe_problems();
    if (!trouble.empty()) return fmt::format("for {}, {}", row.name, trouble);
    why = includes(row.without, pin.name) ? fmt::format("{} goes without it", row.name)
                                          : fmt::format("another build fits {} better", row.name);
  }
  return why;
}

}  // namespace

std::vector<Row> rows_of(const Manifest& manifest, const PythonVersions& pythons) {
  const Deriver deriver(manifest, pythons);
  return manifest.rows.empty() ? deriver.derived() : deriver.declared();
}

Strings unused_pins(const Manifest& manifest, const std::vector<Row>& rows,
                    const std::map<std::string, std::string>& unsolved) {
  constexpr size_t most_warnings = 50;
  // Inline pins can share a line, and two pins a file.
  std::set<std::pair<std::string, size_t>> used;
  for (const Row& row : rows) {
    if (!row.is_complete() || unsolved.contains(row.name)) continue;
    for (const Pin& pin : row.pins) used.emplace(pin.sha256, pin.line);
  }
  Strings warnings;
  for (const Pin& pin : manifest.pins) {
    if (used.contains({pin.sha256, pin.line}) || includes(manifest.without, pin.name)) continue;
    warnings.push_back(fmt::format("{}:{}: {} ({}) is in no row: {}", manifest.name, pin.line,
                                   pin.name, pin.key.str(),
                                   why_unused(pin, manifest, rows, unsolved)));
    if (warnings.size() == most_warnings) break;
  }
  return warnings;
}

Manifest with_placeholders(Manifest manifest) {
  for (const BuildSpec& build : manifest.builds)
    manifest.pins.push_back({.name = build.name, .to_build = true});
  return manifest;
}

}  // namespace provision
