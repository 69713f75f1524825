#include "hosting/hugging_face.h"

#include "util/hash.h"

namespace provision {
namespace {

Url api_url(const HubPlace& place, const Credentials& credentials, std::string_view action) {
  return credentials.hugging_face.url() / fmt::format("api/{}s/{}/{}/{}", place.kind,
                                                      place.repository, action,
                                                      percent_encode(place.revision));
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
  if (!parts.empty() && (parts[0] == "datasets" || parts[0] == "spaces" || parts[0] == "models")) {
    place.kind = parts[0].substr(0, parts[0].size() - 1);
    parts.erase(parts.begin());
  }
  if (parts.size() < 2) return std::nullopt;
  place.repository = fmt::format("{}/{}", parts[0], before(parts[1], "@"));
  if (!is_word(place.repository, "/._-") || !is_alnum(place.repository[0])) return std::nullopt;
  ptrdiff_t used = 2;
  if (shorthand) {
    if (has(parts[1], "@")) place.revision = after(parts[1], "@");
    place.is_file = parts.back().ends_with(".whl");
  } else if (parts.size() > 2) {
    if (parts.size() < 4 || !includes(Strings{"resolve", "blob", "raw", "tree"}, parts[2]))
      return std::nullopt;
    place.is_file = parts[2] != "tree" && parts.size() > 4;
    place.revision = parts[3];
    used = 4;
  }
  place.path = join(Strings(parts.begin() + used, parts.end()), "/");
  if (!url.userinfo.empty()) place.site.userinfo = url.userinfo;
  return place;
}

Url HubPlace::file_url() const {
  return site / fmt::format("{}{}/resolve/{}/{}", kind == "model" ? "" : kind + "s/", repository,
                            percent_encode(revision), percent_encode(path, "/"));
}

Url HubPlace::endpoint_url(const Credentials& credentials) const {
  HubPlace at_endpoint = *this;
  at_endpoint.site = credentials.hugging_face.url();
  return at_endpoint.file_url();
}

void HubPlace::pin_revision(Http& http) {
  if (is_hex(revision, 40)) return;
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
  if (is_hex(revision, 40) || files.empty()) return files;
  // A mirror with no revision API still names the commit when it is asked about a file.
  HubPlace first = parse(files[0].url, http.credentials()).value_or(*this);
  first.pin_revision(http);
  revision = first.revision;
  return list(http);
}

}  // namespace provision
