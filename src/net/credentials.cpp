#include "net/credentials.h"

#include "net/secrets.h"
#include "util/cursor.h"
#include "util/encoding.h"
#include "util/hash.h"
#include "util/process.h"

namespace provision {
namespace {

std::string find_hugging_face_token(Reporter& reporter) {
  const std::string token = token_from_variables(Service::hugging_face);
  if (!token.empty()) return token;
  const std::string home = variable("HF_HOME");
  const std::string path = variable("HF_TOKEN_PATH");
  const fs::path folder =
      home.empty() ? xdg_folder("XDG_CACHE_HOME", ".cache") / "huggingface" : expand_home(home);
  return read_login_file(path.empty() ? folder / "token" : expand_home(path), reporter);
}

/// A login from the browser expires, and only Hugging Face's client can renew it.
std::string renew_hugging_face_login() {
  const fs::path client = find_program("hf");
  if (client.empty() || !token_from_variables(Service::hugging_face).empty()) return "";
  const Outcome outcome =
      run({.arguments = {client, "auth", "token"}, .timeout = std::chrono::seconds(60)});
  return outcome.ok() ? before(outcome.out, "\n") : "";
}

/// GitHub's own sites have their API and their uploads on hosts beside them.
bool is_run_by_github(const std::string& host) {
  return host == "github.com" || host.ends_with(".ghe.com");
}

/// A line break in a token would start a new header.
std::string clean(const std::string& token) {
  return join(words(without_bom(token)), "");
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

}  // namespace

std::string read_login_file(const fs::path& path, Reporter& reporter) {
  // Docker makes a folder of a file that it is told to mount and does not find.
  if (is_allowed(path, Use::see) && is_folder(path)) return "";
  if (auto text = read_if_allowed(path)) return std::string(without_bom(*text));
  if (is_allowed(path, Use::see))
    reporter.warn(fmt::format("{}; going on without it",
                              system_failure("read", path.string(), EACCES).what()));
  return "";
}

std::map<std::string, std::string> parse_netrc(std::string_view text) {
  std::map<std::string, std::pair<std::string, std::string>> entries;
  std::string machine;
  const std::string cleaned = replace_all(text, "\r", "");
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

Endpoint::Endpoint(std::string_view name, const std::string& address) {
  try {
    url_ = Url::of(address);
    while (url_.path.ends_with('/')) url_.path.pop_back();
  } catch (const Error& error) {
    problem_ = error.within(name);
  }
}

const Url& Endpoint::url() const {
  if (problem_) throw Error(*problem_);
  return url_;
}

std::string github_api_of(const Url& site) {
  return is_run_by_github(site.host) ? "https://api." + site.host : site.origin() + "/api/v3";
}

Credentials Credentials::from_environment(Reporter& reporter) {
  std::string site = first_variable({"GH_HOST", "GITHUB_SERVER_URL"});
  if (!looks_like_url(site)) site = "https://" + (site.empty() ? "github.com" : site);
  const auto site_url = Url::parse(site);
  const bool is_own_server = !site_url || !is_run_by_github(site_url->host);
  std::string token = is_own_server ? token_from_variables(Service::github_enterprise) : "";
  if (token.empty()) token = token_from_variables(Service::github);

  Endpoint api("GH_HOST", site_url ? github_api_of(*site_url) : site);
  if (const std::string stated = variable("GITHUB_API_URL"); !stated.empty())
    api = Endpoint("GITHUB_API_URL", stated);

  const std::string hub = variable("HF_ENDPOINT");
  const auto read_netrc = [&reporter] {
    const std::string named = variable("NETRC");
    return parse_netrc(
        read_login_file(named.empty() ? home_folder() / ".netrc" : expand_home(named), reporter));
  };
  return {
      .hugging_face = Endpoint("HF_ENDPOINT", hub.empty() ? "https://huggingface.co" : hub),
      .hugging_face_token = lazy([&reporter] { return clean(find_hugging_face_token(reporter)); }),
      .renewed_hugging_face_token = lazy([] { return clean(renew_hugging_face_login()); }),
      .github_host = site_url ? site_url->host : "",
      .github_api = api,
      .github_token = clean(token),
      .netrc = lazy(read_netrc)};
}

bool Credentials::sends_hugging_face_token(const Url& url) const {
  return url.userinfo.empty() && is_hugging_face(url) && !is_github_api(url) &&
         !hugging_face_token.get().empty();
}

bool Credentials::is_github_api(const Url& url) const {
  const std::string site = after(url.host, "uploads.");
  if (is_run_by_github(site) && url.origin() == "https://uploads." + site &&
      github_api.has_origin("https://api." + site))
    return true;
  return github_api.has_origin(url.origin()) &&
         (!is_hugging_face(url) || has(url.path, "/repos/") || has(url.path, "/repositories/"));
}

std::string Credentials::netrc_login(const Url& url) const {
  const auto& logins = netrc.get();
  for (const std::string& machine : {url.host, url.hostname()}) {
    if (const auto found = logins.find(machine); found != logins.end()) return found->second;
  }
  return "";
}

std::string Credentials::authorization(const Url& url) const {
  const auto basic = [](const std::string& login) {
    return fmt::format("Basic {}", base64(has(login, ":") ? login : login + ":"));
  };
  if (!url.userinfo.empty()) return basic(percent_decode(url.userinfo));
  if (is_github_api(url) && !github_token.empty()) return fmt::format("Bearer {}", github_token);
  if (sends_hugging_face_token(url)) return fmt::format("Bearer {}", hugging_face_token.get());
  const std::string login = netrc_login(url);
  return login.empty() ? "" : basic(login);
}

std::string Credentials::git_login(const Url& url) const {
  if (!url.is_http()) return "";
  if (!url.userinfo.empty()) return percent_decode(url.userinfo);
  if (url.host == github_host && !github_token.empty() && url.scheme == github_api.url().scheme)
    return "x-access-token:" + github_token;
  if (is_hugging_face(url) && !hugging_face_token.get().empty())
    return "hf:" + hugging_face_token.get();
  return netrc_login(url);
}

std::string index_variable_name(const std::string& index, std::string_view part) {
  return fmt::format("PROVISION_INDEX_{}_{}", upper(replace_all(index, "-", "_")), part);
}

}  // namespace provision
