#include "project/project.h"

#include "hosting/links.h"
#include "hosting/s3.h"
#include "project/lock_merge.h"
#include "project/source_tree.h"
#include "util/hash.h"

namespace provision {
namespace {

/// Nothing only if the file is known to be absent: any other failure must not pass for that.
std::optional<std::string> fetch_optional(const Url& url, Http& http, uint64_t limit) {
  if (url.is_file()) return read_contents(url.local_path(), limit);
  const Request request = download_request(http, url);
  Response response = http.send(request);
  if (response.status == 404) return std::nullopt;
  if (!response.ok()) throw response.failure(request.url, http.credentials());
  return std::move(response.body);
}

std::string fetch_required(const Url& url, Http& http, const std::string& name,
                           const std::string& hint) {
  if (!url.is_file()) return http.require(download_request(http, url)).body;
  if (!path_exists(url.local_path()) || is_folder(url.local_path()))
    throw Error(Code::usage, fmt::format("{} does not exist", name), hint);
  return read_file(url.local_path(), Manifest::most_bytes);
}

void warn_of_differences(const RequirementsFile& file, Reporter& reporter) {
  for (const RequirementsFile::Option& option : file.options)
    reporter.warn(fmt::format("{}: {} is ignored; {}", option.place, option.name, option.advice()));
  for (const std::string& note : file.notes) reporter.warn(note);
  for (const RequirementsFile::Entry& entry : file.constraints) {
    if (entry.requirement.url.empty()) continue;
    reporter.warn(
        fmt::format("{}: a constraint only limits versions, so the address of {} is "
                    "ignored; put it in `overrides`",
                    entry.place, entry.requirement.name));
  }
}

void warn_of_unimported_settings(const Pyproject& own, const Manifest& manifest,
                                 Reporter& reporter) {
  const auto lacks_any = [](const Requirements& ours, const Requirements& theirs) {
    return std::ranges::any_of(theirs, [&](const Requirement& each) {
      const auto states_it = [&](const Requirement& stated) {
        return stated.name == each.name &&
               (!stated.url.empty() || stated.specifier.str() == each.specifier.str());
      };
      return each.extras.empty() && std::ranges::none_of(ours, states_it);
    });
  };
  Strings settings;
  if (!own.exclude_newer.empty() && own.exclude_newer.str() != manifest.cooling_off.usual.str())
    settings.emplace_back("exclude-newer");
  if (lacks_any(manifest.constraints, own.constraints))
    settings.emplace_back("constraint-dependencies");
  if (lacks_any(manifest.overrides, own.overrides)) settings.emplace_back("override-dependencies");
  if (settings.empty()) return;
  reporter.warn(
      fmt::format("{} differs from [tool.uv] in {}; `provision import {}` carries that over",
                  manifest.name, join(settings, " and "), shell_quote(own.file)));
}

/// What the lock's rows agree on of a project that is not here.
std::string only_digest(Strings digests, const std::string& path, const Location& location) {
  sort_unique(digests);
  std::erase(digests, "");
  if (digests.size() == 1) return digests[0];
  throw Error(
      Code::stale,
      fmt::format("the project in `{}` is not here, and {} does not say for certain what it "
                  "requires",
                  path, location.lock_name()),
      "run `provision lock --refresh` where the project is, or pass --frozen");
}

std::string locked_dependencies(const Project& project, const std::string& path) {
  Strings digests;
  for (const LockedRow& row : project.lock.rows) {
    for (const LockedPackage& package : row.packages) {
      if (package.kind == LockedPackage::Kind::editable && package.origin.path() == path)
        add_unique(digests, package.dependencies);
    }
  }
  return only_digest(digests, path, project.location);
}

}  // namespace

Location Location::of(const std::string& argument) {
  if (looks_like_url(argument) && !argument.starts_with("file:")) {
    Url url = Url::of(argument);
    if (url.path.empty() || url.path.ends_with('/') || is_s3_folder(url)) url = url / "wheels.toml";
    return {url, url.shown(), current_folder()};
  }
  fs::path path =
      argument.empty()
          ? "wheels.toml"
          : expand_home(argument.starts_with("file:") ? Url::of(argument).local_path() : argument);
  if (is_folder(path)) path /= "wheels.toml";
  if (path.extension() == ".lock") path.replace_extension(".toml");
  return {Url::of_path(absolute_path(path).string()), path.string(),
          absolute_path(path).parent_path()};
}

fs::path Location::path() const {
  if (is_remote())
    throw Error(Code::usage, fmt::format("{} is not a local file", name),
                "download it, and give its path");
  return url.local_path();
}

std::string Location::lock_name() const {
  const std::string file = url.file_name();
  return (file.ends_with(".toml") ? file.substr(0, file.size() - 5) : file) + ".lock";
}

fs::path Location::local_path(const std::string& relative) const {
  const fs::path given = expand_home(relative);
  fs::path spelled = absolute_path(folder / given);
  if (given.is_absolute() || !includes(given, "..")) return spelled;
  // `..` leads out of the real folder, so that a path means the same through any link to it.
  fs::path real = absolute_path(real_path(folder) / given);
  if (!is_allowed(spelled, Use::see)) return real;
  // Version 0.1.0 wrote paths that lead back along the link.
  return !is_allowed(real, Use::see) || is_same_file(real, spelled) ? spelled : real;
}

Url Location::resolve(const std::string& relative) const {
  if (looks_like_url(relative)) return Url::of(relative);
  if (!is_remote()) return Url::of_path(local_path(relative).string());
  Url resolved = url.resolve(percent_encode(relative, "/"));
  resolved.query = url.query;
  return resolved;
}

std::optional<BundleIndex> BundleIndex::fetch(const Url& folder, Http& http) {
  const Url url = folder / "bundle.json";
  const Response response = http.send({url});
  // A web server may forbid what it lacks. A bucket that forbids has something to say of the login.
  const bool is_absent = url.is_s3() ? response.status == 404 : response.status / 100 == 4;
  if (!response.ok() && !is_absent)
    http.reporter().warn(response.failure(url, http.credentials()).what());
  const Json index = parse_json(response.body);
  if (number_of(index, "provision-bundle") == 0) return std::nullopt;
  if (number_of(index, "provision-bundle") > format)
    throw Error(Code::usage,
                fmt::format("the bundle at {} was written by a newer provision", folder.shown()),
                "upgrade provision");
  const auto paths = [&](const char* field) {
    std::map<std::string, std::string> found;
    for (const auto& [name, path] : member(index, field).items()) {
      if (path.is_string()) found[name] = path.get<std::string>();
    }
    return found;
  };
  return BundleIndex{.manifest_sha256 = text_of(index, "manifest-sha256"),
                     .built = paths("built"),
                     .build_tools = text_of(index, "build-tools"),
                     .pythons = paths("pythons"),
                     .program_sha256 = text_of(index, "program-sha256")};
}

std::string BundleIndex::str() const {
  Json index{{"provision-bundle", format}, {"manifest-sha256", manifest_sha256}, {"built", built}};
  if (!build_tools.empty()) index["build-tools"] = build_tools;
  if (!pythons.empty()) index["pythons"] = pythons;
  if (!program_sha256.empty()) index["program-sha256"] = program_sha256;
  return dump_json(index) + "\n";
}

std::string BundleIndex::path_of(const std::string& sha256, const std::string& file_name) {
  return fmt::format("wheels/{}/{}", sha256, file_name);
}

std::string BundleIndex::hash_in(const std::string& path) {
  return normalize_sha256(before(after(path, "/"), "/"));
}

std::string BundleIndex::python_name(const PythonVersion& version, const std::string& platform) {
  return fmt::format("{}-{}", version.str(), platform);
}

std::vector<std::pair<Url, BundleIndex>> reachable_bundles(const std::vector<Url>& mirrors,
                                                           Http& http) {
  std::vector<std::pair<Url, BundleIndex>> bundles;
  for (const Url& mirror : mirrors) {
    if (!mirror.is_file() && http.options().offline) continue;
    if (auto bundle = BundleIndex::fetch(mirror, http))
      bundles.emplace_back(mirror, std::move(*bundle));
  }
  return bundles;
}

Project Project::load(const Location& given, Http& http, Conflicts conflicts) {
  // A served bundle's address may lack its last slash.
  const bool folder =
      given.is_remote() && !has(given.url.file_name(), ".") && BundleIndex::fetch(given.url, http);
  const Url in_folder = given.url / "wheels.toml";
  const Location location = folder ? Location{in_folder, in_folder.shown(), given.folder} : given;
  Project project{location};
  project.manifest_bytes =
      fetch_required(location.url, http, location.name,
                     "give the manifest's path, or start one with `provision init`, or from "
                     "another tool's file with `provision import`");
  project.manifest = Manifest::parse(project.manifest_bytes, location.name);
  std::string lock_name = (fs::path(location.name).parent_path() / location.lock_name()).string();
  const Url lock_url = location.is_remote() ? location.resolve(location.lock_name())
                                            : Url::of_path(location.lock_path().string());
  auto lock = fetch_optional(lock_url, http, Lock::most_bytes);
  project.local_lock =
      location.is_remote() ? read_contents(location.lock_path(), Lock::most_bytes) : lock;
  if (!lock && location.is_remote()) {
    lock_name = location.lock_name();
    lock = project.local_lock;
  }
  if (lock) {
    const auto merged =
        conflicts == Conflicts::refuse ? std::nullopt : both_sides_of_lock(*lock, lock_name);
    project.lock = merged ? *merged : Lock::parse(*lock, lock_name);
    project.lock_bytes = std::move(*lock);
    project.bundle = BundleIndex::fetch(location.resolve("."), http);
  }
  project.read_own(http);
  return project;
}

Project Project::load_or_empty(const Location& location, Http& http) {
  if (location.is_remote() || path_exists(location.path())) return load(location, http);
  return {.location = location, .manifest = {.name = location.name}};
}

void Project::read_own(Http& http) {
  own.reset();
  const OwnFile file = OwnFile::of(manifest);
  if (file.path.empty() || is_sealed_bundle()) return;
  const Url url = file.editable == nullptr ? location.resolve(file.path)
                                           : Url::of_path(location.local_path(file.path).string());
  if (const auto bytes = fetch_optional(url, http, Manifest::most_bytes))
    own = Pyproject::parse(*bytes, file.path);
}

void Project::read_inputs(Http& http) {
  requirements = manifest.requirements;
  editables = manifest.editables;
  constraints = manifest.constraints;
  hashed.clear();
  for (const std::string& name : manifest.requires_files) read_requirements_file(name, http);
  listed_requirements = requirements;
  requirements = expanded(requirements);
  append(requirements, own_requirements());
  digest_editables();
  if (own && warns_of_lines) warn_of_unimported_settings(*own, manifest, http.reporter());
}

void Project::read_requirements_file(const std::string& name, Http& http) {
  const auto read = [&](const std::string& path) {
    return fetch_required(
        location.resolve(path), http, path,
        fmt::format("correct `requires-files` in {}, or the line that includes it", manifest.name));
  };
  if (is_pyproject(name)) {
    if (may_lack_editables && !own && OwnFile::of(manifest).path == name) return;
    const bool is_own = own && own->file == name;
    const Pyproject other = is_own ? *own : Pyproject::parse(read(name), name);
    if (other.fault) throw Error(*other.fault);
    if (!other.name.empty() && !other.states_dependencies && !(is_own && is_own_installed()))
      throw Error(Code::usage, fmt::format("the dependencies of {} are dynamic", name),
                  "put its folder in `editable`, and not the file in `requires-files`");
    if (!is_own) append(requirements, other.expanded(other.dependencies));
    return;
  }
  const RequirementsFile file = RequirementsFile::load(name, read);
  Strings problems = file.unusable;
  for (RequirementsFile::Entry entry : file.entries) {
    std::string& url = entry.requirement.url;
    if (!url.empty() && !looks_like_url(url))
      problems.push_back(fmt::format("{}: add the local file with `provision add {}`", entry.place,
                                     shell_quote(url)));
    if (!url.empty()) places[entry.requirement.name] = entry.place;
    if (entry.hashes.size() == 1 && !url.empty() && !has(url, "#"))
      url += "#sha256=" + entry.hashes[0];
    if (url.empty() && !entry.hashes.empty()) hashed.push_back(entry);
    requirements.push_back(entry.requirement);
  }
  if (!problems.empty())
    throw Error(Code::usage, join(problems, "\n"), "correct or remove that line");
  for (const RequirementsFile::Entry& entry : file.constraints)
    constraints.push_back(entry.requirement);
  for (const RequirementsFile::Option& option : file.options) {
    if (option.name.ends_with("index-url") || option.name == "--find-links")
      named_indexes.push_back(option);
  }
  if (warns_of_lines) warn_of_differences(file, http.reporter());
  for (const auto& [editable, place] : file.editables) {
    if (!may_lack_editables && !is_folder(location.local_path(editable.path)))
      throw Error(Code::usage, fmt::format("{}: {} is not a folder", place, editable.path),
                  "correct or remove that line");
    editables.push_back(editable);
  }
}

void Project::digest_editables() {
  const OwnFile file = OwnFile::of(manifest);
  const std::string of_own = own_digest();
  const bool is_listed = !file.path.empty() && file.editable == nullptr;
  listed_own_digest = is_listed ? of_own : "";
  if (is_listed && !own)
    listed_own_digest =
        only_digest(each_of(lock.rows, &LockedRow::own_digest), file.path, location);
  editable_digest = groupless_digest = is_listed ? fmt::format("own {}\n", listed_own_digest) : "";
  for (const Editable& editable : editables) {
    const auto line_for = [&](const std::string& digest) {
      return fmt::format("{} [{}] {}\n", editable.path, join(editable.extras, ","), digest);
    };
    const fs::path folder = location.local_path(editable.path);
    std::string digest = may_lack_editables && !CodeTree::is_at(folder)
                             ? locked_dependencies(*this, editable.path)
                             : CodeTree::read(folder, editable.path).dependency_digest;
    groupless_digest += line_for(digest);
    // In the project's digest, which the lock keeps for where its files are absent.
    if (file.editable != nullptr && file.editable->path == editable.path && !of_own.empty())
      digest = sha256_of(digest + of_own);
    dependency_digests[editable.path] = digest;
    editable_digest += line_for(digest);
  }
}

std::optional<ForeignLock> Project::read_foreign_lock(Http& http) const {
  const std::string& name = manifest.versions_from;
  if (name.empty()) return std::nullopt;
  if (const auto bytes = fetch_optional(location.resolve(name), http, ForeignLock::most_bytes))
    return ForeignLock::parse(*bytes, name);
  // Once its versions are in the lock, it may go.
  if (!lock.rows.empty()) return std::nullopt;
  throw Error(
      Code::usage,
      fmt::format("{} does not exist, and {} takes its versions from it", name, manifest.name),
      "put it back, or remove `versions-from` to get the newest versions");
}

Requirements Project::all_requirements() const {
  // `requirements` is empty until the inputs are read.
  Requirements all = requirements.empty() ? expanded(manifest.requirements) : requirements;
  if (requirements.empty()) append(all, own_requirements());
  for (const DeclaredRow& row : manifest.rows) append(all, expanded(row.requirements));
  for (const auto& [name, group] : groups()) append(all, group);
  return all;
}

Requirements Project::stated_versions(const Requirements& of_row, const Key& key) const {
  Requirements all = requirements;
  append(all, expanded(of_row));
  append(all, constraints);
  std::erase_if(all, [&](const Requirement& requirement) {
    return find_named(manifest.overrides, requirement.name) != nullptr;
  });
  append(all, manifest.overrides);
  const MarkerValues markers = marker_values(key.python, key.platform);
  return those(all, [&](const Requirement& requirement) { return requirement.applies(markers); });
}

Requirements Project::addressed_requirements() const {
  Requirements all = all_requirements();
  append(all, manifest.overrides);
  std::erase_if(all, [](const Requirement& requirement) { return requirement.url.empty(); });
  return all;
}

void Project::require_stated_hashes(const LockedRow& row) const {
  const MarkerValues markers = marker_values(row.key.python, row.key.platform);
  for (const auto& [requirement, hashes, place] : hashed) {
    const LockedPackage* package = find_named(row.packages, requirement.name);
    // The manifest's pins, overrides and choice of torch go before what a file says.
    if (package == nullptr || package->pinned() || !package->origin.is_index() ||
        package->origin.index().is_pytorch() || !requirement.applies(markers) ||
        find_named(manifest.overrides, requirement.name) != nullptr ||
        includes(hashes, package->sha256))
      continue;
    throw Error(Code::integrity,
                fmt::format("{}: {} has none of the hashes that this line allows\n\n  actual {}",
                            place, package->file, package->sha256),
                "if you trust that file, add its hash to the line, or take the line's hashes out");
  }
}

bool Project::is_sealed_bundle() const {
  return bundle && bundle->manifest_sha256 == sha256_of(manifest_bytes);
}

}  // namespace provision
