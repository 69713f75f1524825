#include "spec/key_guess.h"

#include "spec/url.h"

namespace provision {
namespace {

/// Some publishers put bare numbers after the platform tag: "-2.7.0-12.8".
std::string label_bare_numbers(const std::string& stray) {
  Strings parts = words(stray, "-");
  for (std::string& part : parts) {
    const Version version = Version::of(part);
    if (version.release.size() < 2 || !is_digit(part[0])) continue;
    if (version.part(0) <= 2) part.insert(0, "torch");
    if (version.part(0) >= 10) part.insert(0, "cu");
  }
  return join(parts, "-");
}

KeyParts scan_folder(const std::string& folder, const std::optional<WheelName>& wheel) {
  // A model counts only as a whole folder name. Anywhere else it may just be where it was built.
  // Stored locks depend on AMD's being passed over.
  const auto model = all_digits(folder) ? std::nullopt : arch_of_model(folder);
  if (model && model->runs_cuda()) return {{.gpu = {{*model}}}};
  // In "cc_torch-2.1" the number is the package's own version.
  std::string text = lower(folder);
  if (wheel && wheel->name != "torch") {
    for (const std::string& name : {wheel->name, replace_all(wheel->name, "-", "_")})
      text = replace_all(text, name + "-", "/");
  }
  KeyParts parts = scan_key(text, Scan::search);
  // A folder that names two values of one part holds builds for both, and says nothing.
  return parts.problem.empty() ? parts : KeyParts{};
}

}  // namespace

std::vector<KeyParts> KeyGuesser::parts_of_file(const WheelName& wheel) {
  std::vector<KeyParts> found;
  found.push_back({{.python = wheel.tags.exact_python(), .platform = wheel.tags.machine()}});
  if (wheel.name == "torch") found.push_back({key_of_torch(wheel.version)});
  for (const std::string& text :
       {wheel.version, wheel.build, label_bare_numbers(wheel.stray), wheel.name}) {
    const auto [entry, fresh] = texts_.try_emplace(text);
    if (fresh) entry->second = scan_key(text, Scan::search);
    found.push_back(entry->second);
  }
  return found;
}

const KeyParts& KeyGuesser::parts_of_folder(const std::string& folder,
                                            const std::optional<WheelName>& wheel) {
  const auto [entry, fresh] = folders_.try_emplace({folder, wheel ? wheel->name : ""});
  if (fresh) entry->second = scan_folder(folder, wheel);
  return entry->second;
}

KeyGuess guess_key(std::string_view address) {
  return KeyGuesser().guess(address);
}

KeyGuess KeyGuesser::guess(std::string_view address) {
  const auto url = Url::parse(address);
  Strings folders = words(url ? percent_decode(url->path) : std::string(address), "/");
  KeyGuess guess;
  if (!folders.empty()) guess.wheel = WheelName::parse(percent_decode(folders.back()));
  std::vector<KeyParts> found;
  if (guess.wheel) {
    found = parts_of_file(*guess.wheel);
    folders.pop_back();
  }
  for (size_t i = folders.size(); i-- > 0;)
    found.push_back(parts_of_folder(folders[i], guess.wheel));

  Key& key = guess.key;
  Strings readings;
  for (KeyParts& parts : found) {
    // The wheel's own tags say which Pythons and machines it is for.
    if (guess.wheel && &parts != found.data()) {
      parts.key.python = {};
      parts.key.platform.clear();
    }
    if (key.torch.empty() && readings.empty()) readings = parts.torch_readings;
    const auto confirms = [&](const std::string& reading) {
      return torch_agrees({.torch = reading}, parts.key);
    };
    if (key.torch.empty() && !readings.empty() && std::ranges::none_of(readings, confirms))
      parts.key.torch.clear();
    if (!key.torch.empty() && refines(parts.key.torch, key.torch)) key.torch = parts.key.torch;
    if (refines(parts.key.backend, key.backend)) key.backend = parts.key.backend;
    key.fill_from(parts.key);
  }
  if (key.torch.empty() && !readings.empty()) {
    const Strings plausible = plausible_torches(readings, key);
    if (plausible.size() == 1) {
      key.torch = plausible[0];
    } else {
      guess.ambiguous_torch = readings;
    }
  }
  if (key.backend.excludes_cuda()) key.gpu = {};
  guess.torch_readings = std::move(readings);
  return guess;
}

}  // namespace provision
