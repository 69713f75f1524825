#include "hosting/github.h"

namespace provision {

std::optional<ReleasePlace> ReleasePlace::parse(const Url& url, const Credentials& credentials) {
  const bool shorthand = url.scheme == "github";
  const bool own = url.is_http() && (url.host == credentials.github_host ||
                                     credentials.github_api.has_origin(url.origin()));
  if (!shorthand && !own) return std::nullopt;
  Strings parts = words(shorthand ? url.host + url.path : url.path, "/");
  if (parts.size() < 2 || (parts.size() > 2 && parts[2] != "releases")) return std::nullopt;
  if (parts[1].ends_with(".git")) parts[1].resize(parts[1].size() - 4);
  ReleasePlace place{fmt::format("{}/{}", parts[0], parts[1])};
  if (!is_word(place.repository, "/._-") || parts[1].ends_with(".whl")) return std::nullopt;
  if (parts.size() <= 3) return place;
  place.latest = parts[3] == "latest";
  if (parts.size() >= 6 && (parts[3] == "download" || place.latest)) {
    place.asset = percent_decode(parts.back());
    parts.pop_back();
  }
  // A tag may hold slashes, raw or encoded.
  if (!place.latest) place.tag = percent_decode(join(Strings(parts.begin() + 4, parts.end()), "/"));
  return place;
}

Url GitHub::api_url(std::string_view path) const {
  Url url = http_.credentials().github_api.url() /
            fmt::format("repos/{}{}", place_.repository, before(path, "?"));
  url.query = after(path, "?");
  return url;
}

Response GitHub::send(const std::string& method, const std::string& path, const Json& body) const {
  Request request{api_url(path), method, {"Accept: application/vnd.github+json"}};
  if (!body.is_null()) {
    request.headers.emplace_back("Content-Type: application/json");
    request.body = dump_json(body, -1);
  }
  return http_.send(request);
}

Json GitHub::call(const std::string& method, const std::string& path, const Json& body) const {
  const Response response = send(method, path, body);
  if (!response.ok()) throw response.failure(api_url(path), http_.credentials());
  return parse_json(response.body, response.url.shown());
}

Json GitHub::find_release() const {
  const Url url =
      api_url(place_.latest ? "/releases/latest" : "/releases/tags/" + percent_encode(place_.tag));
  const Response response = http_.send({url});
  if (response.status == 404) return nullptr;
  if (!response.ok()) throw response.failure(url, http_.credentials());
  return parse_json(response.body, response.url.shown());
}

std::vector<Json> GitHub::assets_of(const Json& release) const {
  return all_pages(
      http_, {api_url(fmt::format("/releases/{}/assets?per_page=100", number_of(release, "id")))});
}

Request GitHub::request_for(const Json& asset) const {
  return {.url = api_url(fmt::format("/releases/assets/{}", number_of(asset, "id"))),
          .headers = {"Accept: application/octet-stream"}};
}

std::optional<Request> GitHub::asset_request() const {
  const Json release = find_release();
  if (release.is_null()) return std::nullopt;
  for (const Json& asset : member(release, "assets")) {
    if (text_of(asset, "name") == place_.asset) return request_for(asset);
  }
  for (const Json& asset : assets_of(release)) {
    if (text_of(asset, "name") == place_.asset) return request_for(asset);
  }
  return std::nullopt;
}

std::string github_asset_name(std::string_view file_name) {
  std::string name(file_name);
  std::ranges::replace_if(
      name,
      [](char c) {
        return !is_alnum(c) && !has("_+@-", {&c, 1});
      },
      '.');
  return join(words(name, "."), ".");
}

}  // namespace provision
