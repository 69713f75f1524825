#include "hosting/listing_page.h"

#include "hosting/json_listing.h"

namespace provision {
namespace {

/// A listing does not get to name another server for the rest of itself.
std::optional<Url> next_page_of(const Response& response) {
  const auto next = response.next_page();
  if (!next || next->origin() == response.url.origin()) return next;
  throw Error(Code::network,
              fmt::format("{} names another server for its next page, {}", response.url.shown(),
                          next->host),
              "tell the server's owner, or use a mirror");
}

bool is_distribution(const IndexFile& file) {
  return file.name.ends_with(".whl") || file.name.ends_with(".tar.gz") ||
         file.name.ends_with(".zip");
}

/// Throws for what is no listing, such as a login page, or an error that comes with status 200.
IndexFiles files_on(const Response& response) {
  const std::string start = trim(std::string_view(response.body).substr(0, 256));
  IndexFiles files;
  if (start.starts_with('{') || start.starts_with('[')) {
    const Json document = parse_json(response.body, response.url.shown());
    if (member(document, "files").is_array() && member(document, "meta").is_object())
      return parse_index_page(response.body, response.url);
    if (document.is_structured() && document.empty()) return {};
    files = wheels_named_in(document, response.url);
  } else {
    files = parse_index_page(response.body, response.url);
    // This is how an index heads a project's page, which may be empty.
    if (has(response.body, "Links for ")) return files;
  }
  if (std::ranges::any_of(files, is_distribution)) return files;
  throw Error(Code::network, fmt::format("{} links to no wheel", response.url.shown()),
              "check the address, and any login or proxy");
}

}  // namespace

ListingPage ListingPage::of(const Response& response) {
  ListingPage page;
  if (const std::string tag = response.header("etag"); !tag.empty()) {
    page.conditions.push_back("If-None-Match: " + tag);
  } else if (const std::string time = response.header("last-modified"); !time.empty()) {
    page.conditions.push_back("If-Modified-Since: " + time);
  }
  page.next = next_page_of(response);
  return page;
}

bool is_from_bucket(const Response& refusal) {
  return has(refusal.body, "<Code>AccessDenied<");
}

IndexFiles files_in_folder(const fs::path& folder) {
  IndexFiles files;
  for (const std::string& path : list_files(folder))
    files.push_back({after_last(path, '/'), Url::of_path((folder / path).string())});
  return files;
}

Response ask_for_page(Http& http, Request request) {
  request.headers.emplace_back(
      "Accept: application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.6, "
      "text/html;q=0.5, */*;q=0.1");
  request.compressed = true;
  return http.send(request);
}

std::optional<ListingPage> read_web_page(Http& http, const Request& request, IfAbsent if_absent) {
  const Response response = ask_for_page(http, request);
  if (response.status == 304) return std::nullopt;
  const bool forbidden = response.status == 403 && !response.requested_pause() &&
                         http.credentials().authorization(request.url).empty();
  if (response.status == 404 && if_absent != IfAbsent::fail) return ListingPage{};
  if (forbidden && if_absent == IfAbsent::empty_in_bucket)
    return ListingPage{.may_be_closed = !response.body.empty() && !is_from_bucket(response)};
  if (forbidden && if_absent == IfAbsent::empty_or_closed)
    return ListingPage{.may_be_closed = true};
  if (!response.ok()) throw response.failure(request.url, http.credentials());
  ListingPage page = ListingPage::of(response);
  page.files = files_on(response);
  return page;
}

std::vector<Json> all_pages(Http& http, Request first) {
  constexpr int most_pages = 1000;
  std::vector<Json> items;
  Request request = std::move(first);
  request.compressed = true;
  for (int page = 0; page < most_pages; ++page) {
    const Response response = http.require(request);
    const Json list = parse_json(response.body, response.url.shown());
    if (!list.is_array())
      throw Error(Code::network, fmt::format("{} did not answer with a list", request.url.shown()),
                  "check HF_ENDPOINT and GITHUB_API_URL");
    items.insert(items.end(), list.begin(), list.end());
    const auto next = response.next_page();
    if (!next) break;
    request.url = *next;
    request.verbatim = true;
  }
  return items;
}

}  // namespace provision
