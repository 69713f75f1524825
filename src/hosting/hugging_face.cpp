#include "hosting/hugging_face.h"

#include "util/hash.h"

namespace provision {
namespace {

/// "ACTION/REVISION", as it follows a repository's name.
std::string route(const HubPlace& place, const std::string& action) {
  return place.is_bucket() ? action : fmt::format("{}/{}", action, percent_encode(place.revision));
}

Url api_url(const HubPlace& place, const Credentials& credentials, const std::string& action) {
  return credentials.hugging_face.url() /
         fmt::format("api/{}s/{}/{}", place.kind, place.repository, route(place, action));
}

/// Takes a revision off the front. Those of pull requests and conversions have three parts.
std::string take_revision(Strings& parts) {
  const bool is_ref =
      parts.size() >= 3 && parts[0] == "refs" && (parts[1] == "pr" || parts[1] == "convert");
  const auto end = parts.begin() + (is_ref ? 3 : 1);
  std::string revision = join(Strings(parts.begin(), end), "/");
  parts.erase(parts.begin(), end);
  return revision;
}

}  // namespace

std::optional<HubPlace> HubPlace::parse(const Url& url, const Credentials& credentials) {
  const bool shorthand = url.scheme == "hf";
  const bool official = url.is_http() && (url.host == "huggingface.co" || url.host == "hf.co");
  if (!shorthand && !official && !credentials.is_hugging_face(url)) return std::nullopt;
  const Url endpoint =
      official ? Url::of("https://huggingface.co") : credentials.hugging_face.url();
  if (!shorthand && !url.path.starts_with(endpoint.path)) return std::nullopt;
  HubPlace place{endpoint, "model"};
  Strings parts =
      words(shorthand ? url.host + url.path : url.path.substr(endpoint.path.size()), "/");
  for (std::string& part : parts) part = percent_decode(part);
  if (!parts.empty() && includes(words("models datasets spaces kernels buckets"), parts[0])) {
    place.kind = parts[0].substr(0, parts[0].size() - 1);
    parts.erase(parts.begin());
  }
  if (parts.size() < 2) return std::nullopt;
  place.repository = fmt::format("{}/{}", parts[0], before(parts[1], "@"));
  if (!is_word(place.repository, "/._-") || !is_alnum(place.repository[0])) return std::nullopt;
  Strings rest(parts.begin() + 2, parts.end());
  std::string action;
  bool has_revision = shorthand && has(parts[1], "@");
  if (has_revision) rest.insert(rest.begin(), after(parts[1], "@"));
  if (!shorthand && !rest.empty()) {
    action = rest[0];
    rest.erase(rest.begin());
    has_revision = !place.is_bucket();
    if (!includes(words("resolve blob raw tree"), action) || (has_revision && rest.empty()))
      return std::nullopt;
  }
  if (has_revision) place.revision = take_revision(rest);
  place.path = join(rest, "/");
  // A bucket shows files and folders alike under `tree`.
  place.is_file = shorthand || (place.is_bucket() && action == "tree")
                      ? place.path.ends_with(".whl")
                      : action != "tree" && !rest.empty();
  if (!url.userinfo.empty()) place.site.userinfo = url.userinfo;
  return place;
}

Url HubPlace::file_url() const {
  return site / fmt::format("{}{}/{}/{}", kind == "model" ? "" : kind + "s/", repository,
                            route(*this, "resolve"), percent_encode(path, "/"));
}

Url HubPlace::endpoint_url(const Credentials& credentials) const {
  HubPlace at_endpoint = *this;
  at_endpoint.site = credentials.hugging_face.url();
  return at_endpoint.file_url();
}

void HubPlace::pin_revision(Http& http) {
  if (is_bucket() || is_hex(revision, 40)) return;
  std::string commit;
  if (is_file) {
    const Request request{
        .url = endpoint_url(http.credentials()), .method = "HEAD", .follow_redirects = false};
    const Response response = http.send(request);
    if (response.fault != Response::Fault::none || response.status / 100 == 4)
      throw response.failure(request.url, http.credentials());
    commit = response.header("x-repo-commit");
  }
  if (commit.empty()) {
    const Request request{.url = api_url(*this, http.credentials(), "revision"),
                          .impatient = impatient};
    commit = text_of(parse_json(http.send(request).body), "sha");
  }
  if (is_hex(commit, 40)) revision = commit;
}

IndexFiles HubPlace::list(Http& http) const {
  Url url = api_url(*this, http.credentials(), "tree");
  if (!path.empty()) url = url / percent_encode(path, "/");
  url.query = "recursive=true";
  IndexFiles files;
  for (const Json& entry : all_pages(http, {.url = url, .impatient = impatient})) {
    if (text_of(entry, "type") != "file") continue;
    HubPlace file = *this;
    file.path = text_of(entry, "path");
    // A bucket takes the path as a prefix of names, so that cu12 also gives cu128.
    if (!path.empty() && file.path != path && !file.path.starts_with(path + "/")) continue;
    // The plain `oid` is git's SHA-1; only LFS files state a SHA256.
    files.push_back({after_last(file.path, '/'), file.file_url(),
                     normalize_sha256(text_of(member(entry, "lfs"), "oid")),
                     number_of(entry, "size")});
  }
  return files;
}

IndexFiles HubPlace::list_at_commit(Http& http) {
  pin_revision(http);
  IndexFiles files = list(http);
  if (is_bucket() || is_hex(revision, 40) || files.empty()) return files;
  // A mirror with no revision API still names the commit when it is asked about a file.
  HubPlace first = parse(files[0].url, http.credentials()).value_or(*this);
  first.pin_revision(http);
  revision = first.revision;
  return list(http);
}

}  // namespace provision
