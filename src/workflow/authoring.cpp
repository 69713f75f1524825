#include "workflow/authoring.h"

#include "binary/key_evidence.h"
#include "embedded/manifest.schema.json.h"
#include "install/adoption.h"
#include "install/plan.h"
#include "project/importer.h"
#include "spec/torch.h"
#include "util/hash.h"

namespace provision {
namespace {

std::string schema_name(const Location& location) {
  return fmt::format(".{}.schema.json", location.path().stem().string());
}

std::string action_of(ManifestEditor::Change change) {
  if (change == ManifestEditor::Change::none) return "unchanged";
  return change == ManifestEditor::Change::added ? "added" : "replaced";
}

}  // namespace

Draft::Draft(Session& session, Location location)
    : session_(session),
      location_(std::move(location)),
      turn_(session.cache.lock(sha256_of(location_.path().string()), location_.name)),
      original_(path_exists(location_.path())
                    ? std::optional(read_file(location_.path(), Manifest::most_bytes))
                    : std::nullopt),
      editor_(original_.value_or(manifest_template("./" + schema_name(location_))),
              location_.name) {
  require_writable(location_.folder);
}

void Draft::put(const Pin& pin) {
  entries_.push_back({action_of(editor_.put_pin(pin)), pin.name, pin.key.str(), pin.sha256});
}

void Draft::put(const Requirement& requirement, const std::string& text) {
  const std::string safe = redact_urls(text);
  if (safe != text)
    session_.reporter.warn(
        fmt::format("the credentials in the address of {} are not saved; put them in ~/.netrc",
                    requirement.name));
  entries_.push_back(
      {action_of(editor_.put_requirement(requirement, safe)), requirement.name, safe});
}

void Draft::put_editable(const fs::path& folder, const Strings& extras) {
  const std::string text = absolute_path(folder).lexically_relative(location_.folder).string() +
                           (extras.empty() ? "" : fmt::format("[{}]", join(extras, ",")));
  editor_.add_to_list("editable", text);
  entries_.push_back({"added", text, "editable"});
}

void Draft::declare_row(const Key& key, bool host_torch) {
  if (any_of(editor_.manifest().rows,
             [&](const DeclaredRow& row) { return row.key.str() == key.str(); }))
    return;
  editor_.append_block(fmt::format("[[row]]\nkey = {}\n{}", toml_string(key.str()),
                                   host_torch ? "torch = \"host\"\n" : ""));
  entries_.push_back({"added", "row", key.str()});
}

void Draft::add(const std::string& item, const PinOptions& pinning, const ListingOptions& listing,
                const Pin& flags) {
  const auto requirement = looks_like_url(item) ? std::nullopt : Requirement::parse(item);
  const std::string address =
      requirement && !requirement->url.empty() ? requirement->url : trim(item);
  const bool wheel = before(before(address, "#"), "?").ends_with(".whl");
  std::vector<Pin> pins;
  if (is_listing(address, session_.http.credentials())) {
    pins = pin_listing(session_, address, editor_.manifest(), location_.folder, listing);
  } else if (requirement && !wheel) {
    put(*requirement, trim(item));
  } else if (const Editable project = Editable::parse(item); !wheel && is_folder(project.path)) {
    if (!is_file(fs::path(project.path) / "pyproject.toml") &&
        !is_file(fs::path(project.path) / "setup.py"))
      throw Error(Code::usage, fmt::format("{} is a folder with no Python project", item),
                  "give the wheels in it, as in DIR/*.whl");
    put_editable(project.path, project.extras);
  } else if (address.starts_with("git+") || address.ends_with(".tar.gz")) {
    throw Error(Code::usage,
                fmt::format("{} is source code, and needs its package's name", redact_urls(item)),
                "write it as 'NAME @ URL'");
  } else if (!wheel && !looks_like_url(address) && !path_exists(address)) {
    throw Error(
        Code::usage, fmt::format("`{}` is no link, file or requirement", item),
        "give the URL or path of a wheel, a repository, or a requirement such as 'numpy>=2'");
  } else {
    pins = {pin_wheel(session_, address, location_.folder, pinning)};
  }
  for (Pin& pin : pins) {
    pin.optional = flags.optional;
    pin.deps = flags.deps;
    pin.overrides = flags.overrides;
    put(pin);
  }
  if (!pins.empty()) share_triton();
}

/// Each torch asks for its own Triton, so one pinned for several can only be meant to override.
void Draft::share_triton() {
  const std::vector<Pin> pins = editor_.manifest().pins;
  std::set<Version> torches;
  for (const Pin& pin : pins) {
    if (!pin.key.torch.empty()) torches.insert(Version::of(pin.key.torch).prefix(2));
  }
  for (Pin pin : torches.size() > 1 ? pins : std::vector<Pin>{}) {
    if (pin.name != "triton" || pin.overrides || !pin.key.torch.empty()) continue;
    pin.overrides = true;
    editor_.put_pin(pin);
    session_.reporter.warn(
        "one triton is pinned for several versions of torch, which each ask for their own, so it "
        "gets `override = true`");
  }
}

void Draft::remove(const std::string& item, const std::optional<Key>& key) {
  const Manifest manifest = editor_.manifest();
  std::string name = Requirement::parse(item).value_or(Requirement{}).name;
  std::optional<Key> wanted = key;
  // The link or path that was added names one build.
  const std::string file = looks_like_url(item) ? Url::of(item).file_name() : after_last(item, '/');
  size_t best = 0;
  for (const Pin& pin : manifest.pins) {
    const Strings own = words(percent_decode(pin.url + pin.path), "/");
    const Strings given = words(percent_decode(before(before(item, "#"), "?")), "/");
    const auto shared = static_cast<size_t>(std::count_if(
        given.begin(), given.end(), [&](const std::string& part) { return includes(own, part); }));
    if (pin.file_name() != file || shared <= best) continue;
    best = shared;
    name = pin.name;
    wanted = pin.key;
  }
  if (editor_.remove(name, wanted) > 0) {
    entries_.push_back({"removed", name, wanted ? wanted->str() : ""});
    return;
  }
  Strings known;
  for (const Pin& pin : manifest.pins) add_unique(known, pin.name);
  for (const Requirement& requirement : manifest.requirements) add_unique(known, requirement.name);
  throw Error(
      Code::usage,
      fmt::format("{} has no {}{}", location_.name, redact_urls(item),
                  includes(known, name) ? " with that key" : did_you_mean(name, known)),
      known.empty() ? "it has no packages yet" : fmt::format("it has {}", join_some(known, 20)));
}

void Draft::import(const fs::path& file) {
  const Imported imported = Imported::read(file);
  skipped_.insert(skipped_.end(), imported.skipped.begin(), imported.skipped.end());
  const bool one_torch = imported.torches.size() == 1;
  for (const Imported::Wheel& wheel : imported.wheels) {
    Pin pin = pin_wheel(session_, wheel.address, location_.folder, {.hashes = wheel.hashes});
    // A wheel of one feature need not be in the rows of the others.
    pin.optional = !wheel.group.empty();
    put(pin);
  }
  for (const Requirement& requirement : imported.requirements) put(requirement, requirement.str());
  for (const Editable& editable : imported.editables) put_editable(editable.path, editable.extras);
  for (const std::string& python : imported.pythons) editor_.add_to_list("python", python);
  for (const std::string& platform :
       includes(imported.platforms, "aarch64") ? imported.platforms : Strings{})
    editor_.add_to_list("platforms", platform);
  for (const IndexSpec& index : imported.indexes) {
    if (const Manifest current = editor_.manifest();
        find_named(current.indexes, index.name) != nullptr) {
      skipped_.push_back(
          fmt::format("the index {}: the manifest already has one of that name", index.name));
      continue;
    }
    editor_.append_block(fmt::format(
        "[index.{}]\n{}{}", toml_key(index.name),
        index.url.empty() ? "" : fmt::format("url = {}\n", toml_string(index.url)),
        index.packages.empty() ? "" : fmt::format("packages = {}\n", toml_array(index.packages))));
  }
  // One exact torch reads best as a requirement. A variant alone, or several, take declared rows.
  if (one_torch && !imported.torches[0].torch.empty()) {
    const Key& key = imported.torches[0];
    const std::string text = fmt::format("torch=={}{}{}", key.torch, key.cuda.empty() ? "" : "+",
                                         variant_name(key.cuda));
    put(Requirement::parse(text).value_or(Requirement{"torch"}), text);
    return;
  }
  for (const Key& key : imported.torches) declare_row(key, false);
}

void Draft::capture_package(const Distribution& distribution, const Key& key) {
  const Json origin = parse_json(distribution.info_file("direct_url.json"));
  const auto url = Url::parse(text_of(origin, "url"));
  const Metadata metadata = distribution.metadata();
  const auto require = [&](const std::string& text) {
    put(Requirement::parse(text).value_or(Requirement{distribution.name}), text);
  };
  const Findings findings = Findings::read(distribution.site, distribution.recorded_files());
  if (!url) {
    if (findings.links_torch() && !follows_torch(distribution.name)) {
      skipped_.push_back(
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
  } else if (url->is_file() && !path_exists(url->local_path())) {
    skipped_.push_back(fmt::format("{}: it was installed from {}, which is gone", distribution.name,
                                   url->local_path()));
  } else if (origin.contains("dir_info")) {
    put_editable(url->local_path(), {});
  } else if (!url->file_name().ends_with(".whl")) {
    require(fmt::format("{} @ {}", distribution.name, url->stored()));
  } else {
    KeyGuess claim = guess_key(url->str());
    claim.ambiguous_torch.clear();
    if (findings.links_torch() || distribution.name == "torch") claim.key.fill_from(key);
    // uv records no hash, so then the wheel is fetched.
    const std::string known = direct_url_hash(distribution);
    Pin pin{.name = distribution.name,
            .sha256 = known.empty() ? FetchedWheel::of(session_, url->str()).wheel.sha256 : known,
            .key = settle_key(claim, false, findings, metadata).key};
    (url->is_file() ? pin.path : pin.url) =
        url->is_file() ? fs::path(url->local_path()).lexically_relative(location_.folder).string()
                       : url->stored();
    pin.apply_tags();
    put(pin);
  }
}

void Draft::capture(const Environment& environment) {
  const std::vector<Distribution> installed = list_distributions(environment.sites());
  const auto torch = find_torch(environment.visible_sites());
  Key key = torch ? torch->key : Key{};
  key.fill_from({.python = environment.python.version, .platform = environment.python.machine});
  // torch's own dependencies come with it, in the versions that it asks for.
  std::set<std::string> implied = torch_family(installed, marker_values(key.python, key.platform));
  implied.insert({"pip", "wheel"});
  for (const char* name : {"torchvision", "torchaudio"}) implied.erase(name);
  for (const Distribution& distribution : installed) {
    if (!implied.contains(distribution.name) || (!torch && distribution.name != "pip") ||
        !distribution.info_file("direct_url.json").empty())
      capture_package(distribution, key);
  }
  const bool pinned = any_of(entries_, [](const Entry& entry) { return entry.name == "torch"; });
  declare_row(
      key, torch && !pinned && (key.is_snapshot() || !includes(environment.sites(), torch->site)));
}

void Draft::save() {
  if (original_ == editor_.bytes()) return;
  editor_.save(location_.path());
  if (!original_)
    write_atomically(location_.folder / schema_name(location_), embedded::manifest_schema_json,
                     Durable::no);
}

}  // namespace provision
