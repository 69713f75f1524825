#include "hosting/github_listing.h"

#include "hosting/json_listing.h"

namespace provision {
namespace {

uint64_t query_number(const Url& url, const std::string& name, uint64_t fallback) {
  return to_number(before(after("&" + url.query, "&" + name + "="), "&")).value_or(fallback);
}

/// GitHub gives up on a page of releases that have many assets. This one starts at the same release
/// and holds a fifth as many. Nothing if it is too small for that.
std::optional<Url> smaller_page(Url url) {
  constexpr uint64_t divisor = 5;
  const uint64_t size = query_number(url, "per_page", 0);
  if (size == 0 || size % divisor != 0) return std::nullopt;
  url.query = fmt::format("per_page={}&page={}", size / divisor,
                          (query_number(url, "page", 1) - 1) * divisor + 1);
  return url;
}

Response send_shrinking(Http& http, Request request) {
  while (true) {
    const auto smaller = smaller_page(request.url);
    Response response = http.attempt(request);
    if (smaller && (response.status == 502 || response.status == 504)) {
      request.url = *smaller;
    } else {
      return response.retry_delay(1, request.impatient ? 0 : http.options().retries)
                 ? http.send(request)
                 : response;
    }
  }
}

/// The list that comes with a release is whole. Only a mirror may leave it out.
void fill_in_assets(Http& http, const Request& request, Json& release) {
  if (!release.is_object() || member(release, "assets").is_array() || flag_of(release, "draft"))
    return;
  Url url = request.url;
  url.path = fmt::format("{}/releases/{}/assets", url.path.substr(0, url.path.rfind("/releases")),
                         number_of(release, "id"));
  url.query = "per_page=100";
  release["assets"] = all_pages(http, {.url = url, .impatient = request.impatient});
}

}  // namespace

Url releases_url(const Url& api, const ReleasePlace& place) {
  Url url = api / fmt::format("repos/{}/releases", place.repository);
  if (place.latest) return url / "latest";
  if (!place.tag.empty()) return url / ("tags/" + percent_encode(place.tag));
  url.query = "per_page=100";
  return url;
}

std::optional<ListingPage> read_releases(Http& http, Request request) {
  request.compressed = true;
  const Response response = send_shrinking(http, request);
  if (response.status == 304) return std::nullopt;
  // Only the newest thousand can be had.
  if (response.status == 422 && query_number(request.url, "page", 1) > 1) return ListingPage{};
  if (response.status == 404)
    throw NoSuchRepository(response.failure(request.url, http.credentials()));
  if (!response.ok()) throw response.failure(request.url, http.credentials());

  Json releases = parse_json(response.body, response.url.shown());
  if (member(releases, "tag_name").is_string()) releases = Json::array({std::move(releases)});
  if (!releases.is_array()) {
    throw Error(Code::network, fmt::format("{} did not answer with releases", request.url.shown()),
                "check GITHUB_API_URL");
  }
  for (Json& release : releases) fill_in_assets(http, request, release);
  ListingPage page = ListingPage::of(response);
  page.files = wheels_named_in(releases, response.url);
  return page;
}

}  // namespace provision
