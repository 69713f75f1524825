#include "index/index_client.h"

#include "hosting/links.h"
#include "net/remote_file.h"
#include "net/wrong_content.h"
#include "spec/key_scanner.h"
#include "spec/packages.h"
#include "util/hash.h"
#include "util/parallel.h"

namespace provision {

IndexClient::IndexClient(const Project& project, Indexes& indexes, Http& http, Store& store,
                         std::vector<Url> mirrors)
    : project_(project),
      indexes_(indexes),
      http_(http),
      store_(store),
      mirrors_(std::move(mirrors)) {
  for (const Pin& pin : project.manifest.pins) {
    Strings addresses{pin.origin.url()};
    append(addresses, pin.mirrors);
    for (const std::string& address : addresses) {
      if (!has(address, "@") && !has(address, "?")) continue;
      if (const auto url = Url::parse(address)) secret_addresses_.emplace(url->stored(), *url);
    }
  }
}

std::vector<Release> IndexClient::releases(const IndexRef& index, const std::string& name,
                                           const ReleaseFilter& filter, Mismatches* passed_over) {
  try {
    return choose_files(indexes_.files(index, name), index, name, filter, passed_over);
  } catch (const Error& error) {
    fail_on(index, error);
  }
}

void IndexClient::fail_on(const IndexRef& index, const Error& error) {
  if (index.is_pytorch() && error.code() == Code::network) {
    const std::lock_guard guard(mutex_);
    if (pytorch_failures_++ == 0) pytorch_failure_ = error;
  }
  throw Error(error);
}

std::optional<Error> IndexClient::pytorch_failure() const {
  const std::lock_guard guard(mutex_);
  return pytorch_failure_;
}

bool IndexClient::survives_pytorch_index(const std::function<void()>& work) {
  const int before = pytorch_failures_;
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.code() != Code::network || pytorch_failures_ == before) throw;
    return false;
  }
}

std::optional<Members> IndexClient::members_by_range(const Url& url, uint64_t size,
                                                     const MemberTest& wanted) {
  if (url.is_file() && !is_file(url.local_path())) return std::nullopt;
  const File local = url.is_file() ? File::open_read(url.local_path()) : File();
  const auto remote = RemoteFile::open(http_, download_request(http_, url), size);
  if (!url.is_file() && !remote) return std::nullopt;
  const ByteReader& source = remote ? static_cast<const ByteReader&>(*remote) : local;
  try {
    const Zip zip(source);
    find_dist_info(zip);
    Members members;
    for (const ZipMember& member : zip.members()) {
      if (!member.folder && wanted(member.name)) members[member.name] = zip.read(member);
    }
    return members;
  } catch (const Error& error) {
    if (error.code() == Code::network)
      return std::nullopt;  // The whole file is then fetched, which retries harder.
    reject_wrong_content(source, url);
    throw;
  }
}

std::optional<std::string> IndexClient::info_file_by_range(const Url& url, uint64_t size,
                                                           std::string_view name) {
  const auto members = members_by_range(url, size, info_file_called(name));
  return members ? std::optional(only_text_in(*members)) : std::nullopt;
}

/// The copy of a wheel's metadata that the index serves beside it, if it does.
std::optional<std::string> IndexClient::metadata_file(const IndexFile& file) {
  if (!file.has_metadata) return std::nullopt;
  Url url = file.url;
  url.path += ".metadata";
  Response response = http_.send({.url = url, .compressed = true});
  if (!response.ok()) return std::nullopt;
  const std::string actual = sha256_of(response.body);
  if (!file.metadata_sha256.empty() && actual != file.metadata_sha256) {
    throw Error(Code::integrity,
                fmt::format("its metadata file does not have the SHA256 that the index states\n\n"
                            "  expected {}\n  actual   {}",
                            file.metadata_sha256, actual),
                "the index or a proxy serves a damaged file; try another with --index-url");
  }
  return std::move(response.body);
}

std::optional<Metadata> IndexClient::served_metadata(const IndexFile& file) {
  auto metadata = file.sha256.empty() ? std::nullopt : store_.known_metadata(file.sha256);
  if (metadata) return metadata;
  if (const auto text = metadata_file(file)) metadata = Metadata::parse(*text);
  if (metadata && !file.sha256.empty()) store_.remember_metadata(file.sha256, *metadata);
  return metadata;
}

Metadata IndexClient::metadata(const Release& release) {
  const IndexFile& file = release.file;
  try {
    if (!file.sha256.empty()) {
      if (auto known = store_.known_metadata(file.sha256)) return std::move(*known);
    }
    const bool is_hashed = !file.sha256.empty();
    const bool is_at_hand = is_hashed && store_.holds(file.sha256);
    std::optional<std::string> text = is_hashed && !is_at_hand ? metadata_file(file) : std::nullopt;
    if (!text && !is_at_hand) text = info_file_by_range(file.url, file.size, "METADATA");
    if (!text)
      text = store_.wheel({release.name, file.sha256, file.size, {file.url}}).info_file("METADATA");
    Metadata metadata = Metadata::parse(*text);
    if (!file.sha256.empty()) store_.remember_metadata(file.sha256, metadata);
    return metadata;
  } catch (const Error& error) {
    fail_on(release.index, error.within(file.name));
  }
}

LockedPackage IndexClient::lock_entry(const Release& release) {
  const IndexFile& file = release.file;
  LockedPackage package{
      .name = release.name,
      .version = release.version.str(),
      .kind = release.sdist ? LockedPackage::Kind::sdist : LockedPackage::Kind::wheel,
      .origin = Origin::on_index(release.index),
      .file = file.name,
      .size = file.size,
      .sha256 = file.sha256};
  if (file.yanked)
    http_.reporter().warn(fmt::format("{} {} is yanked{}", package.name, package.version,
                                      file.yanked->empty() ? "" : ": " + *file.yanked));
  try {
    if (package.size == 0 && !package.sha256.empty()) package.size = remote_size(http_, {file.url});
    if (package.size == 0 || package.sha256.empty()) {
      const Store::Archive archive =
          store_.archive({package.name, package.sha256, package.size, {file.url}});
      package.sha256 = archive.sha256;
      package.size = archive.size;
    }
  } catch (const Error& error) {
    fail_on(release.index, error);
  }
  return package;
}

IndexRef IndexClient::index_of(const Pin& pin) const {
  const Backend in_version = key_of_torch(pin.version).backend;
  IndexRef index{project_.manifest.index_of(pin.name)};
  // PyPI takes no local versions, such as +cu128.
  const bool of_pytorch = !in_version.empty() && (pin.name == "torch" || follows_torch(pin.name));
  if (index.is_pytorch() || (index.empty() && of_pytorch))
    return IndexRef::pytorch(in_version.empty() ? pin.key.backend : in_version);
  return index.empty() ? IndexRef::pypi() : index;
}

Release IndexClient::find_pinned(const Pin& pin) {
  const IndexRef index = index_of(pin);
  Strings others;
  std::optional<Release> unhashed;
  for (const IndexFile& file : indexes_.files(index, pin.name)) {
    const auto wheel = WheelName::parse(file.name);
    if (!wheel ||
        lenient_version(wheel->version).without_local() != Version::of(pin.version).without_local())
      continue;
    const Release release{pin.name, lenient_version(wheel->version), index, file};
    if (file.sha256 == pin.sha256) return release;
    const bool fits =
        wheel->tags.foreign_system().empty() &&
        (pin.key.python.empty() || wheel->tags.allows_python(pin.key.python)) &&
        refines(pin.key.platform.empty() ? "x86_64" : pin.key.platform, wheel->tags.machine());
    if (fits && file.sha256.empty() && !unhashed) unhashed = release;
    if (fits) others.push_back(fmt::format("actual   {} ({})", file.sha256, file.name));
  }
  if (unhashed) return *unhashed;
  if (others.empty()) {
    throw Conflict(fmt::format("the index `{}` has no wheel of {} {} for {}", index.str(), pin.name,
                               pin.version, pin.key.str()),
                   "correct the pin's `version` or `key`");
  }
  throw Error(
      Code::integrity,
      fmt::format("no file of {} {} on the index `{}` has the pinned SHA256\n\n  expected {}\n{}",
                  pin.name, pin.version, index.str(), pin.sha256, indent(join(others, "\n"))),
      "correct the pin's `sha256`");
}

IndexFile IndexClient::locate(const LockedPackage& package) {
  if (package.kind == LockedPackage::Kind::archive)
    return {.name = package.file, .url = url_of(package.origin.index()) / package.file};
  const IndexFiles& files = indexes_.files(package.origin.index(), package.name);
  const IndexFile* file = find_named(files, package.file);
  if (file == nullptr && is_quarantined(package.origin.index(), package.name))
    throw Error(Code::network,
                fmt::format("the index `{}` has quarantined {} as unsafe",
                            package.origin.index().str(), package.name),
                "remove it from the project, and run `provision audit`");
  if (file == nullptr) {
    throw Error(
        Code::network,
        fmt::format("{} is not on the index `{}` ({})", package.file, package.origin.index().str(),
                    indexes_.url_of(package.origin.index()).shown()),
        fmt::format("use a mirror that has it, or run `provision lock --upgrade {}`",
                    package.name));
  }
  if (file->yanked) {
    http_.reporter().warn(fmt::format(
        "{0} {1} is locked and has been yanked{2}; `provision lock --upgrade {0}` moves on",
        package.name, package.version,
        file->yanked->empty() ? "" : fmt::format(" ({})", *file->yanked)));
  }
  return *file;
}

/// A lock holds no secrets, so they come from the manifest's spelling of the same address.
Url IndexClient::with_credentials(const std::string& stored) const {
  if (const auto found = secret_addresses_.find(stored); found != secret_addresses_.end())
    return found->second;
  for (const Requirement& requirement : project_.addressed_requirements()) {
    if (!has(requirement.url, "@") && !has(requirement.url, "?")) continue;
    if (const auto url = Url::parse(requirement.url); url && url->stored() == stored) return *url;
  }
  return Url::of(stored);
}

FetchRequest IndexClient::request_for(const LockedPackage& package) {
  FetchRequest wanted{package.name, package.sha256, package.size};
  for (const Url& mirror : mirrors_)
    wanted.urls.push_back(mirror /
                          percent_encode(BundleIndex::path_of(package.sha256, package.file), "/"));
  if (package.origin.is_url()) wanted.urls.push_back(with_credentials(package.origin.url()));
  if (package.origin.is_path())
    wanted.urls.push_back(project_.location.resolve(package.origin.path()));
  for (const std::string& mirror : package.mirrors) wanted.urls.push_back(with_credentials(mirror));
  if (package.origin.is_index())
    wanted.more_urls = [this, package] { return std::vector{locate(package).url}; };
  return wanted;
}

std::optional<FileEntries> IndexClient::verified_record(const LockedPackage& package) {
  if (const auto wheel = store_.find(package.sha256))
    return parse_record(wheel->info_file("RECORD"));
  const auto archive = store_.kept_archive(package.sha256);
  if (!archive) return std::nullopt;
  const auto text = info_file_by_range(Url::of_path(archive->string()), package.size, "RECORD");
  return text ? std::optional(parse_record(*text)) : std::nullopt;
}

std::optional<FileEntries> IndexClient::served_record(const LockedPackage& package) {
  const auto members = served_members(package, info_file_called("RECORD"));
  return members ? std::optional(parse_record(only_text_in(*members))) : std::nullopt;
}

Members IndexClient::members_of(const LockedPackage& package, const MemberTest& wanted) {
  if (!store_.holds(package.sha256)) {
    if (auto members = served_members(package, wanted)) return std::move(*members);
  }
  return store_.wheel(request_for(package)).members(wanted);
}

std::optional<Members> IndexClient::served_members(const LockedPackage& package,
                                                   const MemberTest& wanted) {
  const FetchRequest sources = request_for(package);
  const std::vector<Url>& urls = sources.urls;
  for (size_t i = 0; i < urls.size() + (sources.more_urls ? 1 : 0); ++i) {
    try {
      const Url url = i < urls.size() ? urls[i] : sources.more_urls()[0];
      if (auto members = members_by_range(url, package.size, wanted)) return members;
    } catch (const Error& error) {
      // A source may fail, but this machine's own trouble is no reason to replace a package.
      if (error.code() == Code::failure) throw;
      http_.reporter().debug(error.what());
    }
  }
  return std::nullopt;
}

void IndexClient::add_record_digests(LockedRow& row,
                                     const std::vector<const LockedRow*>& precedents) {
  // A smaller wheel is fetched as quickly as its RECORD.
  constexpr uint64_t large = 1'000'000;
  std::map<std::string, std::string> earlier;
  for (const LockedRow* precedent : precedents) {
    for (const LockedPackage& package : precedent->packages) {
      if (earlier[package.sha256].empty()) earlier[package.sha256] = package.record;
    }
  }
  parallel_for(row.packages.size(), 16, [&](size_t i) {
    LockedPackage& package = row.packages[i];
    if (package.kind != LockedPackage::Kind::wheel || (!package.pinned() && package.size < large))
      return;
    const auto known = earlier.find(package.sha256);
    if (known != earlier.end()) package.record = known->second;
    if (!package.record.empty()) return;
    // The server's word counts only while its word on the hash does too, which is when the file is
    // first locked. It may have swapped the file since.
    const bool hash_is_older =
        known != earlier.end() || !package.origin.is_index() || package.pinned();
    auto record = verified_record(package);
    if (!record && !hash_is_older) record = served_record(package);
    if (record) package.record = digest_of_record(*record);
  });
}

}  // namespace provision
