#include "prebuilt/pinning.h"

namespace provision {
namespace {

/// The same bytes in other sources.
Strings mirrors_for(const Prebuilt& build, Listings& listings) {
  Strings mirrors;
  std::set<const Source*> sources{build.source};
  for (const Prebuilt* other : listings.builds_of(build.name)) {
    const Url& url = other->file.url;
    if (other->file.sha256 != build.file.sha256 || other->fault || url.is_file() ||
        url.stored() == build.file.url.stored())
      continue;
    if (sources.insert(other->source).second) add_unique(mirrors, url.stored());
  }
  return mirrors;
}

void warn_of_pin(const Prebuilt& build, const Pin& pin, Listings& listings, Reporter& reporter) {
  const Url& url = build.file.url;
  for (const std::string& note : build.notes)
    reporter.warn(fmt::format("{}: {}", build.file.name, note));
  if (build.is_vague()) {
    reporter.warn(fmt::format("nothing says which torch {} is built for; it is pinned for torch {}",
                              build.file.name, pin.key.torch));
  }
  if (!url.userinfo.empty() || url.stored() != url.str()) {
    reporter.warn(fmt::format(
        "the credentials in the link to {} are not saved; put them in ~/.netrc", build.name));
  }
  if (build.is_rolling()) {
    reporter.warn(fmt::format(
        "{} is at a rolling address, whose file {} may replace or delete; keep a copy with "
        "`provision bundle`, or in `mirrors`",
        build.name, build.source->name));
  }
  for (const Source* source : listings.unread(build.name)) {
    if (source->precedence >= build.source->precedence) continue;
    reporter.warn(fmt::format("{} is taken from {}, although a source that comes first is down",
                              build.name, build.source->builder()));
  }
}

Pin pin_of(const Prebuilt& build, const Choice& choice, const fs::path& folder) {
  const Url& url = build.file.url;
  Pin pin{.name = build.name,
          .origin = url.is_file() ? Origin::at_path(relative_path(url.local_path(), folder))
                                  : Origin::at_url(url.stored()),
          .sha256 = build.file.sha256,
          .key = build.key,
          .source = build.source->name};
  // It has been checked against this torch alone.
  if (build.links_torch && pin.key.torch.empty()) pin.key.torch = choice.torch_key.torch_series();
  pin.apply_tags();
  return pin;
}

}  // namespace

void warn_of_lost_gpus(const Choice& choice, const Situation& situation, Reporter& reporter) {
  for (const Prebuilt* build : choice.builds) {
    if (build->pin != nullptr) continue;
    GpuCode lost;
    for (const Arch& arch : situation.row.key.gpu.native) {
      const auto serves = [&](const Prebuilt* other) {
        return other->name == build->name &&
               (other->key.gpu.empty() || other->key.gpu.runs_on(arch));
      };
      if (is_common(arch) && std::ranges::none_of(choice.builds, serves))
        lost.native.push_back(arch);
    }
    if (lost.empty()) continue;
    reporter.warn(fmt::format("the new {} has no kernels for {}, which {} had", build->name,
                              lost.describe(), situation.name));
  }
}

void add_pins_of(const Choice& choice, Finder& finder, const fs::path& folder, Reporter& reporter,
                 FoundPins& pins) {
  for (const Prebuilt* build : choice.builds) {
    FoundPin found{.pin = build->pin != nullptr ? *build->pin : pin_of(*build, choice, folder),
                   .version = build->version.str(),
                   .is_old = build->pin != nullptr};
    const auto is_same = [&](const FoundPin& other) {
      return other.pin.name == found.pin.name && other.pin.key == found.pin.key;
    };
    if (std::ranges::any_of(pins, is_same)) continue;
    if (build->source != nullptr) {
      found.builder = build->source->builder();
      found.trust = build->source->trust_name();
    }
    if (!found.is_old) {
      found.pin.mirrors = mirrors_for(*build, finder.listings());
      warn_of_pin(*build, found.pin, finder.listings(), reporter);
      if (build->file.upload_time.empty() &&
          !finder.project().manifest.cooling_off.of(build->name).empty())
        reporter.warn(
            fmt::format("{} states no upload time, so `exclude-newer` does not hold for its {}",
                        build->source->name, build->name));
    }
    pins.push_back(std::move(found));
  }
}

}  // namespace provision
