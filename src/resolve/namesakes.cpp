#include "resolve/namesakes.h"

#include "net/remote_file.h"
#include "util/parallel.h"
#include "util/toml.h"

namespace provision {
namespace {

Error held_elsewhere(const OtherIndex& index, const Strings& names, const Manifest& manifest,
                     Code code) {
  const IndexSpec* declared =
      index.is_declared ? find_named(manifest.indexes, index.name) : nullptr;
  Strings packages = declared == nullptr ? Strings{} : declared->packages;
  append(packages, names);
  const std::string table = fmt::format(
      "[index.{}]\nurl = {}\npackages = {}", toml_key(index.name),
      toml_string(declared == nullptr ? index.url.stored() : Url::of(declared->url).stored()),
      toml_array(packages));
  return {
      code,
      fmt::format("the index {} of {} holds its own {}, which {} would take from PyPI\n\n{}",
                  index.url.shown(), index.place, join_some(names, 6), manifest.name,
                  indent(table)),
      fmt::format("to use that index, {} {}; to use PyPI's, add [index.pypi] with packages = {}",
                  declared == nullptr ? "add this table to" : "give its table these `packages` in",
                  manifest.name, toml_array(names))};
}

}  // namespace

void Namesakes::follow(const Release& release, const Metadata& metadata) {
  if (release.index.is_built_in()) return;
  const std::lock_guard guard(mutex_);
  for (const Requirement& requirement : metadata.requirements)
    required_[release.index.name].insert(requirement.name);
}

bool Namesakes::may_hold(const OtherIndex& index, const std::string& name) {
  const std::lock_guard guard(mutex_);
  if (down_.contains(index.url.shown())) return false;
  return index.is_extra || includes(index.names, name) ||
         (index.is_declared && required_[index.name].contains(name));
}

IndexFiles Namesakes::files_on(const OtherIndex& index, const std::string& name) {
  if (http_.options().offline && !index.url.is_file()) return {};
  Request request = page_request(index.url, name);
  request.impatient = true;
  const Response response = http_.send(request);
  if (response.ok()) return parse_index_page(response.body, response.url);
  if (response.status == 404) return {};
  if (response.status == 401) {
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
  // A bucket forbids what it does not have, and still answers for the rest.
  const std::lock_guard guard(mutex_);
  if (response.status != 403) down_.insert(index.url.shown());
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
  std::map<std::string, const IndexFile*> on_pypi;
  for (const IndexFile& file : indexes_.files(IndexRef::pypi(), wanted.name))
    on_pypi[file.name] = &file;
  const auto is_only_theirs = [&](const IndexFile& file) { return !on_pypi.contains(file.name); };
  const IndexFile* compared = find_named(theirs, wanted.file);
  if (compared == nullptr && std::ranges::any_of(theirs, is_only_theirs)) return true;
  if (compared == nullptr) compared = &theirs.back();
  return is_only_theirs(*compared) || !is_same(*compared, *on_pypi.at(compared->name));
}

void Namesakes::refuse(const std::vector<Wanted>& wanted, Code code) {
  std::vector<Wanted> unclaimed = wanted;
  std::erase_if(unclaimed, [&](const Wanted& each) {
    return each.index != IndexRef::pypi() || !manifest_.index_of(each.name).empty();
  });
  if (unclaimed.empty()) return;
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
    if (!held.empty()) throw held_elsewhere(index, held, manifest_, code);
  }
}

}  // namespace provision
