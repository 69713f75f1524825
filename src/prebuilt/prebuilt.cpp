#include "prebuilt/prebuilt.h"

#include "prebuilt/catalogue.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

/// A folder's own path says nothing of the builds in it.
std::string telling_part(const Url& url, const Source& source) {
  const std::string address = url.shown();
  const bool is_below = url.is_file() && address.starts_with(source.url);
  return is_below ? percent_decode(address.substr(source.url.rfind('/'))) : address;
}

/// `readings` are the two that a run of digits has: "2.1.1" and "2.11".
std::string reading_by_rule(const Strings& readings, SourceSpec::TorchDigits rule) {
  if (rule == SourceSpec::TorchDigits::unstated) return "";
  const size_t parts = rule == SourceSpec::TorchDigits::major_minor ? 2 : 3;
  for (const std::string& reading : readings) {
    if (Version::of(reading).release.size() == parts) return reading;
  }
  return "";
}

/// "rocm101" is 10.1, as ROCm 1 is older than any wheel.
Backend with_two_digit_rocm(const Backend& backend) {
  const Version version = backend.is_rocm() ? backend.version() : Version{};
  if (version.release.size() != 3 || version.part(0) != 1) return backend;
  return Backend::rocm(fmt::format("1{}.{}", version.part(1), version.part(2)));
}

void apply_spelling(Prebuilt& build, const KeyGuess& guess, const Source& source) {
  const std::string by_rule = reading_by_rule(guess.torch_readings, source.torch_digits);
  if (!by_rule.empty() && !torch_agrees({.torch = by_rule}, build.key)) build.key.torch.clear();
  build.key.fill_from({.torch = by_rule});
  build.key.backend = with_two_digit_rocm(build.key.backend);
}

void fill_in_unsaid(Prebuilt& build, const Source& source, const Key& page_key) {
  for (const SourceSpec::Unlabelled& rule : source.unlabelled) {
    if (rule.versions.allows(build.version)) build.key.fill_from(rule.key);
  }
  build.key.fill_from({.torch = page_key.torch, .backend = page_key.backend});

  if (!includes(build.tags.abis, "abi3")) return;
  const Catalogue::Package* facts = Catalogue::built_in().package(build.name);
  if (facts == nullptr || facts->stable_from.empty() || build.key.is_snapshot() ||
      Version::of(build.key.torch) < facts->stable_from)
    return;
  build.key.torch = build.key.torch_series();
  build.key.torch_or_higher = true;
}

}  // namespace

std::optional<Prebuilt> Prebuilt::listed(const IndexFile& file, const Source& source,
                                         const Key& page_key, KeyGuesser& guesser) {
  Url named = file.url;
  if (named.file_name() != file.name) named = named / percent_encode(file.name);
  const KeyGuess guess = guesser.guess(telling_part(named, source));
  if (!guess.wheel || !guess.wheel->tags.foreign_system().empty()) return std::nullopt;
  const Version version = lenient_version(guess.wheel->version);
  Prebuilt build{.name = guess.wheel->name,
                 .full_version = version,
                 .version = version.without_local(),
                 .key = guess.key,
                 .tags = guess.wheel->tags,
                 .file = file,
                 .source = &source,
                 .glibc = guess.wheel->tags.glibc()};
  apply_spelling(build, guess, source);
  fill_in_unsaid(build, source, page_key);
  if (build.key.torch.empty()) build.ambiguous_torch = guess.ambiguous_torch;
  build.stated = build.key;
  return build;
}

Prebuilt Prebuilt::pinned(const Pin& pin, const Sources& sources, const Project& project) {
  const auto wheel = WheelName::parse(pin.file_name());
  const Version version = lenient_version(wheel ? wheel->version : pin.version);
  Prebuilt build{.name = pin.name,
                 .full_version = version,
                 .version = version.without_local(),
                 .key = pin.key,
                 .tags = pin.tags,
                 .file = {.name = pin.file_name(), .sha256 = pin.sha256},
                 .source = find_named(sources, pin.source),
                 .pin = &pin,
                 .stated = pin.key,
                 .glibc = pin.tags.glibc()};
  if (!pin.origin.is_index()) build.file.url = project.location.resolve(pin.origin.address());
  return build;
}

std::string Prebuilt::describe() const {
  const Key without_gpus{key.torch, key.torch_or_higher, key.backend, key.python, key.cxx11abi};
  return fmt::format(
      "{} {} for {} {}", name, version.str(), without_gpus.str(),
      pin != nullptr ? fmt::format("on line {}", pin->line) : "from " + source->name);
}

bool Prebuilt::is_rolling() const {
  if (source != nullptr && source->rolling) return true;
  const std::string path = lower(percent_decode(file.url.path));
  const Strings tag = words(after(path.substr(0, path.rfind('/')), "/releases/"), "/-_.");
  return std::ranges::any_of(Strings{"latest", "nightly", "rolling", "continuous"},
                             [&](const std::string& word) { return includes(tag, word); });
}

}  // namespace provision
