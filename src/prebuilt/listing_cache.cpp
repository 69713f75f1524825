#include "prebuilt/listing_cache.h"

#include <ctime>

#include "hosting/hugging_face.h"
#include "util/hash.h"

namespace provision {
namespace {

constexpr uint64_t listing_format = 1;

struct StoredPage {
  ListingPage page;
  uint64_t time = 0;
};

/// No login is stored: a link on the page's own server gets that of `page` again.
std::optional<Url> restore_link(const std::string& text, const Url& page) {
  auto url = Url::parse(text);
  if (url && url->origin() == page.origin()) url->userinfo = page.userinfo;
  return url;
}

std::string serialize_page(const ListingPage& page) {
  Json files = Json::array();
  for (const IndexFile& file : page.files) {
    Json& entry =
        files.emplace_back(Json{{"name", file.name}, {"url", file.url.str()}, {"size", file.size}});
    if (!file.sha256.empty()) entry["sha256"] = file.sha256;
    if (!file.requires_python.empty()) entry["python"] = file.requires_python;
    if (!file.upload_time.empty()) entry["uploaded"] = file.upload_time;
    if (file.yanked) entry["yanked"] = *file.yanked;
    if (file.has_metadata) entry["metadata"] = file.metadata_sha256;
  }
  return dump_json({{"format", listing_format},
                    {"time", std::time(nullptr)},
                    {"conditions", page.conditions},
                    {"closed", page.may_be_closed},
                    {"next", page.next ? page.next->str() : ""},
                    {"files", std::move(files)}},
                   -1);
}

std::optional<StoredPage> deserialize_page(const std::optional<std::string>& text, const Url& url) {
  const Json document = parse_json(text.value_or(""));
  if (number_of(document, "format") != listing_format) return std::nullopt;
  StoredPage stored{{.next = restore_link(text_of(document, "next"), url),
                     .conditions = strings_of(document, "conditions"),
                     .may_be_closed = flag_of(document, "closed")},
                    number_of(document, "time")};
  for (const Json& entry : member(document, "files")) {
    auto link = restore_link(text_of(entry, "url"), url);
    if (!link) return std::nullopt;
    IndexFile file{.name = text_of(entry, "name"),
                   .url = std::move(*link),
                   .sha256 = normalize_sha256(text_of(entry, "sha256")),
                   .size = number_of(entry, "size"),
                   .requires_python = text_of(entry, "python"),
                   .upload_time = text_of(entry, "uploaded"),
                   .has_metadata = entry.contains("metadata"),
                   .metadata_sha256 = text_of(entry, "metadata")};
    if (entry.contains("yanked")) file.yanked = text_of(entry, "yanked");
    stored.page.files.push_back(std::move(file));
  }
  return stored;
}

bool is_younger(const StoredPage& stored, std::chrono::seconds life) {
  // A time in the future counts as old, since the difference wraps around.
  return static_cast<uint64_t>(std::time(nullptr)) - stored.time <
         static_cast<uint64_t>(life.count());
}

}  // namespace

ListingCache::ListingCache(Session& session, const Source& source)
    : session_(session), kind_("listings/" + sha256_of(redact_urls(source.url))) {}

/// What one login may see is not shown to another.
std::string ListingCache::id_of(const Url& url) const {
  const Credentials& credentials = session_.http.credentials();
  const Url server = HubPlace::parse(url, credentials) ? credentials.hugging_face.url() : url;
  return sha256_of(
      fmt::format("{} {} {}", url.str(), server.origin(), credentials.authorization(server)));
}

ListingPage ListingCache::page(const Url& url, std::chrono::seconds life,
                               const Fetch& fetch) const {
  if (url.is_file()) return fetch({}).value_or(ListingPage{});
  auto stored = deserialize_page(session_.cache.recall(kind_, id_of(url)), url);
  if (stored && (is_younger(*stored, life) || session_.settings.network.offline))
    return std::move(stored->page);

  std::optional<ListingPage> fresh = fetch(stored ? stored->page.conditions : Strings{});
  if (!fresh && !stored) {
    throw Error(Code::network, fmt::format("{} answered HTTP 304 unasked", url.shown()),
                "try again later, or use a mirror");
  }
  if (fresh && fresh->may_be_closed && stored && !stored->page.files.empty()) {
    throw Error(Code::network, fmt::format("{} had wheels, and is now forbidden", url.shown()),
                "check any login or proxy");
  }
  ListingPage page = fresh ? std::move(*fresh) : std::move(stored->page);
  std::erase_if(page.files, [](const IndexFile& file) { return !file.name.ends_with(".whl"); });
  session_.cache.remember(kind_, id_of(url), serialize_page(page));
  return page;
}

std::optional<ListingPage> ListingCache::old_page(const Url& url) const {
  auto stored = deserialize_page(session_.cache.recall(kind_, id_of(url)), url);
  return stored ? std::optional(std::move(stored->page)) : std::nullopt;
}

void ListingCache::forget(const Url& url) const {
  session_.cache.forget(kind_, id_of(url));
}

void ListingCache::forget() const {
  session_.cache.forget(kind_, "");
}

}  // namespace provision
