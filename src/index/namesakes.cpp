#include "index/namesakes.h"

#include "hosting/listing_page.h"
#include "net/remote_file.h"
#include "spec/packages.h"
#include "util/parallel.h"
#include "util/toml.h"

namespace provision {
namespace {

using Kind = OtherIndex::Kind;

/// Without its local part. Nothing if the file is not of this package.
std::optional<Version> version_in(const IndexFile& file, const std::string& name) {
  const auto wheel = WheelName::parse(file.name);
  if (wheel && wheel->name != name) return std::nullopt;
  const auto version = wheel ? Version::parse(wheel->version) : sdist_version(file.name, name);
  return version ? std::optional(version->without_local()) : std::nullopt;
}

std::set<Version> versions_in(const IndexFiles& files, const std::string& name) {
  std::set<Version> versions;
  for (const IndexFile& file : files) {
    if (const auto version = version_in(file, name)) versions.insert(*version);
  }
  return versions;
}

/// A mirror may keep a few releases that PyPI has deleted, or be a release ahead of another mirror.
/// An index that adds PyPI's files to its own has more than that, or had the name first.
bool has_own_history(const std::set<Version>& theirs, const std::set<Version>& on_pypi) {
  const auto shared = std::ranges::count_if(
      theirs, [&](const Version& version) { return on_pypi.contains(version); });
  if (std::cmp_equal(shared, theirs.size())) return false;
  return std::cmp_less_equal(2 * shared, theirs.size()) || *theirs.begin() < *on_pypi.begin();
}

Error held_elsewhere(const OtherIndex& index, const Strings& names, const Manifest& manifest) {
  const IndexSpec* declared =
      index.is_declared ? find_named(manifest.indexes, index.name) : nullptr;
  Strings packages = declared == nullptr ? Strings{} : declared->packages;
  append(packages, names);
  const bool is_links = index.kind == Kind::links;
  const std::string table = fmt::format(
      "[{}.{}]\nurl = {}\npackages = {}", is_links ? "source" : "index", toml_key(index.name),
      toml_string(declared == nullptr ? index.url.stored() : Url::of(declared->url).stored()),
      toml_array(packages));
  return {
      Code::usage,
      fmt::format("the index {} of {} holds its own {}, which {} would take from PyPI\n\n{}",
                  index.url.shown(), index.place, join_some(names, 6), manifest.name,
                  indent(is_links && !index.url.is_file() ? table + "\nkind = \"links\"" : table)),
      fmt::format("to use that index, {} {}{}; to use PyPI's, add [index.pypi] with packages = {}",
                  declared == nullptr ? "add this table to" : "give its table these `packages` in",
                  manifest.name,
                  is_links ? fmt::format(", and run `provision add {}`", join(names, " ")) : "",
                  toml_array(names))};
}

}  // namespace

void Namesakes::follow(const IndexRef& index, const Metadata& metadata) {
  if (index.is_built_in()) return;
  const std::lock_guard guard(mutex_);
  for (const Requirement& requirement : metadata.requirements)
    required_[index.name].insert(requirement.name);
}

bool Namesakes::may_hold(const OtherIndex& index, const std::string& name) {
  const std::lock_guard guard(mutex_);
  if (down_.contains(index.url.shown())) return false;
  // The row chooses the builds of these.
  if (index.kind != Kind::index &&
      (name == "torch" || follows_torch(name) || is_cuda_package(name)))
    return false;
  return index.is_extra || includes(index.names, name) ||
         (index.is_declared && required_[index.name].contains(name));
}

IndexFiles Namesakes::files_on(const OtherIndex& index, const std::string& name) {
  if (index.kind != Kind::links) return read_page(index, name);
  const std::lock_guard guard(reading_links_);
  if (!links_.contains(index.url.shown())) links_[index.url.shown()] = read_page(index, name);
  return those(links_.at(index.url.shown()),
               [&](const IndexFile& file) { return version_in(file, name).has_value(); });
}

IndexFiles Namesakes::read_page(const OtherIndex& index, const std::string& name) {
  if (http_.options().offline && !index.url.is_file()) return {};
  if (index.kind == Kind::links && index.url.is_file() && is_folder(index.url.local_path()))
    return files_in_folder(index.url.local_path());
  const Url page = index.kind == Kind::links ? index.url : index.url / (name + "/");
  const Response response = ask_for_page(http_, {.url = page, .impatient = true});
  if (response.ok()) return parse_index_page(response.body, response.url);
  // A bucket forbids what it does not have.
  const bool is_bucket = index.kind == Kind::like_pytorchs || is_from_bucket(response);
  if (response.status == 404 || (response.status == 403 && is_bucket)) return {};
  if (response.status == 401 || (response.status == 403 && !response.requested_pause())) {
    throw Error(Code::network,
                fmt::format("the index {} of {} wants a login, and may hold its own {}",
                            index.url.shown(), index.place, name),
                fmt::format("give its login in ~/.netrc or in its address, or take it out of {}",
                            index.place));
  }
  http_.reporter().warn(
      fmt::format("the index {} of {} {}, so a name that it may hold too comes from PyPI",
                  index.url.shown(), index.place,
                  response.status == 0 ? "cannot be reached"
                                       : fmt::format("answers HTTP {}", response.status)));
  const std::lock_guard guard(mutex_);
  down_.insert(index.url.shown());
  return {};
}

bool Namesakes::is_same(const IndexFile& a, const IndexFile& b) {
  if (!a.sha256.empty() && !b.sha256.empty()) return a.sha256 == b.sha256;
  const auto size_of = [&](const IndexFile& file) {
    return file.size != 0 ? file.size : remote_size(http_, {file.url});
  };
  const uint64_t size = size_of(a);
  const uint64_t other_size = size_of(b);
  if (size != 0 && other_size != 0 && size != other_size) return false;
  // Nobody matches the size of such a file without having it.
  constexpr uint64_t telling_size = 20'000'000;
  if (size >= telling_size && size == other_size) return true;
  const auto hash_of = [&](const IndexFile& file) {
    return file.sha256.empty() ? store_.archive({file.name, "", file.size, {file.url}}).sha256
                               : file.sha256;
  };
  return hash_of(a) == hash_of(b);
}

/// A mirror has the very file that was chosen or, if it is behind, nothing that PyPI lacks.
bool Namesakes::holds_its_own(const OtherIndex& index, const Wanted& wanted) {
  const IndexFiles theirs = files_on(index, wanted.name);
  if (theirs.empty()) return false;
  const IndexFiles& public_files = indexes_.files(IndexRef::pypi(), wanted.name);
  if (has_own_history(versions_in(theirs, wanted.name), versions_in(public_files, wanted.name)))
    return true;
  if (index.kind == Kind::like_pytorchs) return false;

  std::map<std::string, const IndexFile*> on_pypi;
  for (const IndexFile& file : public_files) on_pypi[file.name] = &file;
  const IndexFile* compared = find_named(theirs, wanted.file);
  if (compared != nullptr) return !is_same(*compared, *on_pypi.at(compared->name));
  for (const IndexFile& file : theirs) {
    if (on_pypi.contains(file.name)) {
      compared = &file;
    } else if (index.kind == Kind::index) {
      // Among links, that is most often a wheel which somebody has built of PyPI's sdist.
      return true;
    }
  }
  return compared != nullptr && !is_same(*compared, *on_pypi.at(compared->name));
}

std::optional<Error> Namesakes::refusal(const std::vector<Wanted>& wanted) {
  std::vector<Wanted> unclaimed = wanted;
  std::erase_if(unclaimed, [&](const Wanted& each) {
    return each.index != IndexRef::pypi() || !manifest_.index_of(each.name).empty();
  });
  if (unclaimed.empty()) return std::nullopt;
  for (const OtherIndex& index : others_.get()) {
    Strings held;
    parallel_for(unclaimed.size(), 16, [&](size_t i) {
      const Wanted& each = unclaimed[i];
      if (!may_hold(index, each.name)) return;
      const Strings question{index.url.shown(), each.name, each.file};
      std::unique_lock guard(mutex_);
      if (!verdicts_.contains(question)) {
        guard.unlock();
        const bool verdict = holds_its_own(index, each);
        guard.lock();
        verdicts_[question] = verdict;
      }
      if (verdicts_.at(question)) held.push_back(each.name);
    });
    sort_unique(held);
    if (!held.empty()) return held_elsewhere(index, held, manifest_);
  }
  return std::nullopt;
}

}  // namespace provision
