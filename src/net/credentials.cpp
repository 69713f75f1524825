#include "net/credentials.h"

#include "util/cursor.h"
#include "util/error.h"
#include "util/hash.h"

namespace provision {
namespace {

std::string hugging_face_token_from_environment() {
  const std::string token = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (!token.empty()) return token;
  const std::string home = variable("HF_HOME");
  const std::string path = variable("HF_TOKEN_PATH");
  const fs::path folder =
      home.empty() ? xdg_folder("XDG_CACHE_HOME", ".cache") / "huggingface" : expand_home(home);
  return try_read_file(path.empty() ? folder / "token" : expand_home(path)).value_or("");
}

/// A line break in a token would start a new header.
std::string clean(const std::string& token) {
  return join(words(replace_all(token, "\xEF\xBB\xBF", "")), "");
}

std::string netrc_word(Cursor& cursor) {
  cursor.skip_spaces();
  const bool quoted = cursor.accept("\"");
  std::string word;
  while (!cursor.done() && (quoted ? !cursor.accept("\"") : !is_space(cursor.peek()))) {
    if (quoted && cursor.rest.size() > 1) cursor.accept("\\");
    word += cursor.peek();
    cursor.rest.remove_prefix(1);
  }
  return word;
}

std::string netrc_login(const Credentials& credentials, const Url& url) {
  for (const std::string& machine : {url.host, url.hostname()}) {
    if (const auto found = credentials.netrc.find(machine); found != credentials.netrc.end())
      return found->second;
  }
  return "";
}

}  // namespace

std::map<std::string, std::string> parse_netrc(std::string_view text) {
  std::map<std::string, std::pair<std::string, std::string>> entries;
  std::string machine;
  const std::string cleaned = replace_all(replace_all(text, "\r", ""), "\xEF\xBB\xBF", "");
  for (Cursor cursor{cleaned}; !cursor.done();) {
    const std::string word = netrc_word(cursor);
    if (word.starts_with('#')) cursor.take_while([](char c) { return c != '\n'; });
    if (word == "macdef")
      cursor.rest.remove_prefix(std::min(cursor.rest.find("\n\n"), cursor.rest.size()));
    if (word == "machine") machine = lower(netrc_word(cursor));
    if (word == "default" || (word == "machine" && entries.contains(machine))) machine.clear();
    if (word == "login" || word == "user") entries[machine].first = netrc_word(cursor);
    if (word == "password") entries[machine].second = netrc_word(cursor);
  }
  std::map<std::string, std::string> logins;
  for (const auto& [name, entry] : entries) {
    if (!name.empty()) logins[name] = fmt::format("{}:{}", entry.first, entry.second);
  }
  return logins;
}

Credentials Credentials::from_environment() {
  const auto url_of = [](const char* name, const std::string& fallback) {
    const std::string value = variable(name);
    try {
      Url url = Url::of(value.empty() ? fallback : value);
      while (url.path.ends_with('/')) url.path.pop_back();
      return url;
    } catch (const Error& error) {
      throw error.within(name);
    }
  };
  const std::string host = first_variable({"GH_HOST", "GITHUB_SERVER_URL"});
  const Url site = Url::of(
      looks_like_url(host) ? host : fmt::format("https://{}", host.empty() ? "github.com" : host));
  const bool public_site = site.host == "github.com";
  const std::string enterprise_token =
      public_site ? "" : first_variable({"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"});
  const std::string netrc = variable("NETRC");
  return {
      url_of("HF_ENDPOINT", "https://huggingface.co"),
      clean(hugging_face_token_from_environment()),
      site.host,
      url_of("GITHUB_API_URL", public_site ? "https://api.github.com" : site.origin() + "/api/v3"),
      clean(enterprise_token.empty() ? first_variable({"GH_TOKEN", "GITHUB_TOKEN"})
                                     : enterprise_token),
      parse_netrc(try_read_file(netrc.empty() ? home_folder() / ".netrc" : expand_home(netrc))
                      .value_or(""))};
}

bool Credentials::is_github_api(const Url& url) const {
  if (github_api.origin() == "https://api.github.com" &&
      url.origin() == "https://uploads.github.com")
    return true;
  return url.origin() == github_api.origin() &&
         (!is_hugging_face(url) || has(url.path, "/repos/") || has(url.path, "/repositories/"));
}

std::string Credentials::authorization(const Url& url) const {
  const auto basic = [](const std::string& login) {
    return fmt::format("Basic {}", base64(has(login, ":") ? login : login + ":"));
  };
  if (!url.userinfo.empty()) return basic(percent_decode(url.userinfo));
  if (is_github_api(url)) {
    if (!github_token.empty()) return fmt::format("Bearer {}", github_token);
  } else if (is_hugging_face(url) && !hugging_face_token.empty()) {
    return fmt::format("Bearer {}", hugging_face_token);
  }
  const std::string login = netrc_login(*this, url);
  return login.empty() ? "" : basic(login);
}

std::string Credentials::git_login(const Url& url) const {
  if (!url.is_http()) return "";
  if (!url.userinfo.empty()) return percent_decode(url.userinfo);
  if (url.host == github_host && url.scheme == github_api.scheme && !github_token.empty())
    return "x-access-token:" + github_token;
  if (is_hugging_face(url) && !hugging_face_token.empty()) return "hf:" + hugging_face_token;
  return netrc_login(*this, url);
}

}  // namespace provision
