#include "author/choose_builds.h"

#include "rows/host_fit.h"
#include "rows/rows.h"
#include "spec/fit.h"
#include "spec/torch.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

bool suits(const Listed& wheel, const Key& key) {
  return fits(wheel.pin.key, key) &&
         (key.python.empty() || wheel.pin.tags.allows_python(key.python));
}

}  // namespace

std::vector<Listed> wheels_among(const IndexFiles& files, const Strings& packages) {
  std::vector<Listed> wheels;
  for (const IndexFile& file : files) {
    const KeyGuess guess = guess_key(file.url.str());
    if (!guess.wheel || !guess.wheel->tags.foreign_system().empty()) continue;
    if (!packages.empty() && !includes(packages, guess.wheel->name)) continue;
    const Pin pin{.name = guess.wheel->name,
                  .origin = Origin::at_url(file.url.stored()),
                  .sha256 = file.sha256,
                  .key = guess.key,
                  .tags = guess.wheel->tags};
    wheels.push_back({file, guess, pin, lenient_version(guess.wheel->version).without_local()});
  }
  // A listing has the newest release first, which then wins between equal versions.
  std::ranges::stable_sort(wheels, std::greater(), &Listed::version);
  return wheels;
}

std::vector<Listed> for_rows(const std::vector<Listed>& wheels, const Manifest& manifest) {
  std::vector<Listed> chosen;
  for (const DeclaredRow& row : manifest.rows) {
    Key key = row.key;
    key.fill_from({.cxx11abi = row.host_torch ? std::nullopt
                                              : torch_cxx11abi(Version::of(key.torch), key.backend,
                                                               key.platform),
                   .platform = "x86_64"});
    std::map<std::string, const Listed*> newest;
    for (const Listed& wheel : wheels) {
      if (!suits(wheel, key) || includes(row.without, wheel.pin.name)) continue;
      const Listed*& best = newest.try_emplace(wheel.pin.name, &wheel).first->second;
      if (wheel.version == best->version &&
          Closeness::of(wheel.pin.key, key) > Closeness::of(best->pin.key, key))
        best = &wheel;
    }
    // A row that names no GPU or Python takes the builds for each.
    for (const Listed& wheel : wheels) {
      const auto best = newest.find(wheel.pin.name);
      if (best == newest.end() || wheel.version != best->second->version || !suits(wheel, key))
        continue;
      Key other = best->second->pin.key;
      if (key.gpu.empty()) other.gpu = wheel.pin.key.gpu;
      if (key.python.empty()) other.python = wheel.pin.key.python;
      if (wheel.pin.key == other) chosen.push_back(wheel);
    }
  }
  return chosen;
}

std::vector<Listed> for_host(std::vector<Listed> wheels, const Host& host,
                             const PythonVersion& python) {
  const auto keep = [&](const auto& wanted) {
    if (std::ranges::any_of(wheels, wanted))
      std::erase_if(wheels, [&](const Listed& wheel) { return !wanted(wheel); });
  };
  std::erase_if(wheels, [&](const Listed& wheel) {
    Row row{.key = wheel.pin.key, .pins = {wheel.pin}};
    row.key.fill_from({.python = python, .platform = host.platform});
    const auto abi = torch_cxx11abi(Version::of(row.key.torch), row.key.backend, row.key.platform);
    return !suits(wheel, {.python = python, .cxx11abi = abi}) ||
           !mismatches_of({row}, host).empty();
  });
  if (host.torch) keep([&](const Listed& wheel) { return suits(wheel, host.torch->key); });
  // Only each package's newest version, unless those have no torch in common.
  Manifest newest;
  std::map<std::string, Version> versions;
  for (const Listed& wheel : wheels) {
    if (versions.try_emplace(wheel.pin.name, wheel.version).first->second == wheel.version)
      newest.pins.push_back(wheel.pin);
  }
  if (std::ranges::any_of(rows_of(newest, {python}),
                          [](const Row& row) { return row.is_complete(); }))
    keep([&](const Listed& wheel) { return versions[wheel.pin.name] == wheel.version; });
  return wheels;
}

}  // namespace provision
