#include "author/pin_listing.h"

#include "author/choose_builds.h"
#include "author/pin_wheel.h"
#include "hosting/links.h"
#include "rows/rows.h"
#include "session/probe.h"

namespace provision {
namespace {

/// Takes the wheels for the declared rows, or else for this host, or with `--all` every one.
class Selection {
 public:
  Selection(Session& session, const Manifest& manifest, const Location& location,
            const ListingOptions& options)
      : manifest_(manifest), options_(options) {
    if (options.all || !manifest.rows.empty()) return;
    const Destination destination(session, location, Destination::Access::read);
    host_ = probe_host(session, destination);
    python_ =
        python_in_use(session, destination, PythonWish::of(manifest, location, session.reporter));
  }

  std::vector<Listed> among(const std::vector<Listed>& wheels) const {
    if (options_.all) return wheels;
    return host_ ? for_host(wheels, *host_, python_) : for_rows(wheels, manifest_);
  }

  /// Whether each package that was asked for has a build for every row, and for one torch.
  bool serves_all(const std::vector<Listed>& wheels) const {
    Manifest pinned{.rows = manifest_.rows};
    for (const Listed& wheel : among(wheels)) pinned.pins.push_back(wheel.pin);
    const auto is_pinned = [&](const std::string& name) {
      return find_named(pinned.pins, name) != nullptr;
    };
    if (!std::ranges::all_of(options_.packages, is_pinned)) return false;
    const std::vector<Row> rows = rows_of(pinned, {python_});
    return host_ ? std::ranges::any_of(rows, &Row::is_complete)
                 : std::ranges::all_of(rows, &Row::is_complete);
  }

  std::string describe() const {
    return host_ ? fmt::format("this host ({})", host_->describe()) : "the declared rows";
  }

 private:
  const Manifest& manifest_;
  const ListingOptions& options_;
  std::optional<Host> host_;
  PythonVersion python_;
};

}  // namespace

std::vector<Pin> pin_listing(Session& session, const std::string& address, const Manifest& manifest,
                             const Location& location, const ListingOptions& options) {
  const Url url = Url::of_url_or_path(address);
  const Selection selection(session, manifest, location, options);
  // Which other packages the older releases have, only they can show.
  const auto is_enough = [&](const IndexFiles& files) {
    if (options.all || options.packages.empty()) return false;
    return selection.serves_all(wheels_among(files, options.packages));
  };
  const std::vector<Listed> all =
      wheels_among(list_hosted_files(session.http, url, is_enough), options.packages);
  if (all.empty()) {
    throw Error(
        Code::incompatible,
        fmt::format("{} has no Linux wheel{}", url.shown(),
                    options.packages.empty() ? "" : " of " + join(options.packages, " or ")),
        "check the address and --package");
  }

  const std::vector<Listed> wheels = selection.among(all);
  if (wheels.empty()) {
    Strings keys;
    for (const Listed& wheel : all)
      add_unique(keys, fmt::format("{} for {}", wheel.pin.name, wheel.pin.key.str()));
    throw Error(Code::incompatible,
                fmt::format("none of the wheels there fits {}; there are {}", selection.describe(),
                            join_some(keys, 12)),
                "pin them all with --all, or describe another host with --python and --gpu");
  }
  std::vector<Pin> pins;
  std::set<std::pair<std::string, Key>> taken;
  for (const Listed& wheel : wheels) {
    if (!taken.emplace(wheel.pin.name, wheel.pin.key).second) continue;
    // A wheel for any Python may only happen to lie in a torch folder, which its contents show.
    const bool doubtful = !wheel.guess.ambiguous_torch.empty() ||
                          (wheel.pin.tags.abis[0] == "none" &&
                           (!wheel.pin.key.torch.empty() || !wheel.pin.key.backend.empty() ||
                            !wheel.pin.key.gpu.empty()));
    const Strings hashes = wheel.file.sha256.empty() ? Strings{} : Strings{wheel.file.sha256};
    const Pin pin =
        hashes.empty() || doubtful || wheel.file.url.is_file()
            ? pin_wheel(session, wheel.file.url.str(), location.folder, {.hashes = hashes})
            : wheel.pin;
    if (pin.key == wheel.pin.key || taken.emplace(pin.name, pin.key).second) pins.push_back(pin);
  }
  return pins;
}

}  // namespace provision
