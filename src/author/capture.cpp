#include "author/capture.h"

#include "author/pin_wheel.h"
#include "binary/key_evidence.h"
#include "host/host.h"
#include "install/adoption.h"
#include "install/plan.h"
#include "spec/packages.h"

namespace provision {
namespace {

void capture_package(Session& session, Draft& draft, const Distribution& distribution,
                     const Key& key) {
  const Json origin = parse_json(distribution.info_file("direct_url.json"));
  const auto url = Url::parse(text_of(origin, "url"));
  const Metadata metadata = distribution.metadata();
  const auto require = [&](const std::string& text) {
    draft.put(Requirement::parse(text).value_or(Requirement{distribution.name}), text);
  };
  const Binaries binaries = Binaries::read(distribution.site, distribution.recorded_files());
  if (!url) {
    if (binaries.links_torch() && !follows_torch(distribution.name)) {
      draft.skip(
          fmt::format("the build of {}: it links to torch and records no URL, so only its version "
                      "is kept; pin its wheel with `provision add`",
                      distribution.name));
    }
    require(fmt::format("{}=={}", distribution.name,
                        lenient_version(metadata.version).without_local().str()));
  } else if (origin.contains("vcs_info")) {
    const std::string folder = text_of(origin, "subdirectory");
    require(fmt::format("{} @ git+{}@{}{}{}", distribution.name, text_of(origin, "url"),
                        text_of(member(origin, "vcs_info"), "commit_id"),
                        folder.empty() ? "" : "#subdirectory=", folder));
  } else if (url->is_file() && !is_allowed(url->local_path(), Use::see)) {
    draft.skip(fmt::format("{}: it was installed from {}, which is gone or closed to this user",
                           distribution.name, url->local_path()));
  } else if (origin.contains("dir_info")) {
    draft.put_editable(url->local_path(), {});
  } else if (!url->file_name().ends_with(".whl")) {
    require(fmt::format("{} @ {}", distribution.name, url->stored()));
  } else {
    KeyGuess claim = guess_key(url->str());
    claim.ambiguous_torch.clear();
    if (binaries.links_torch() || distribution.name == "torch") claim.key.fill_from(key);
    // uv records no hash, so then the wheel is fetched.
    const std::string known = direct_url_hash(distribution);
    Pin pin{.name = distribution.name,
            .sha256 = known.empty() ? FetchedWheel::of(session, url->str()).wheel.sha256 : known,
            .key = settle_key(claim, false, binaries, metadata).key};
    pin.origin = url->is_file() ? Origin::at_path(relative_path(url->local_path(), draft.folder()))
                                : Origin::at_url(url->stored());
    pin.apply_tags();
    draft.put(pin);
  }
}

}  // namespace

void capture(Session& session, Draft& draft, const Environment& environment) {
  const std::vector<Distribution> installed = list_distributions(environment.sites());
  const auto torch = find_torch(environment.visible_sites());
  Key key = torch ? torch->key : Key{};
  key.fill_from({.python = environment.python.version, .platform = environment.python.machine});
  // torch's own dependencies come with it, in the versions that it asks for.
  const std::set<std::string> family =
      torch_family(installed, marker_values(key.python, key.platform));
  const auto is_implied = [&](const std::string& name) {
    if (!torch) return is_pip(name);
    return is_installer_tool(name) || (family.contains(name) && !is_torch_companion(name));
  };
  for (const Distribution& distribution : installed) {
    throw_if_interrupted();
    if (!is_implied(distribution.name) || !distribution.info_file("direct_url.json").empty())
      capture_package(session, draft, distribution, key);
  }
  const bool pinned = draft.puts("torch");
  draft.declare_row(
      {.key = key,
       .host_torch =
           torch && !pinned && (key.is_snapshot() || !includes(environment.sites(), torch->site))});
}

}  // namespace provision
