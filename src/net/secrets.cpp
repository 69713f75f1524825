#include "net/secrets.h"

#include <array>
#include <functional>

#include "spec/url.h"
#include "util/cursor.h"
#include "util/mapped_file.h"
#include "util/text.h"

namespace provision {
namespace {

struct TokenVariable {
  Service service;
  const char* name;
};

/// For each service, the first that is set counts.
constexpr std::array<TokenVariable, 6> token_variables{{
    {Service::hugging_face, "HF_TOKEN"},
    {Service::hugging_face, "HUGGING_FACE_HUB_TOKEN"},
    {Service::github, "GH_TOKEN"},
    {Service::github, "GITHUB_TOKEN"},
    {Service::github_enterprise, "GH_ENTERPRISE_TOKEN"},
    {Service::github_enterprise, "GITHUB_ENTERPRISE_TOKEN"},
}};

/// What ends an address or a token that stands in other text.
constexpr std::string_view word_ends = " \t\r\n'\"`";

/// A password may be short. What is called a key or a token is long, or else is no secret.
enum class Secrecy { none, key, password };

Secrecy secrecy_of_word(std::string word) {
  while (!word.empty() && is_digit(word.back())) word.pop_back();
  if (word.ends_with('s') && !word.ends_with("ss") && word != "sas") word.pop_back();
  const auto ends_with_any = [&](std::string_view endings) {
    return std::ranges::any_of(words(endings),
                               [&](const std::string& ending) { return word.ends_with(ending); });
  };
  // The whole words are also parts of ordinary ones, such as PATH and AUTHOR.
  if (includes(words("pw pwd pat auth cred jwt cookie dsn sas bearer webhook"), word))
    return Secrecy::password;
  if (word == "bypass") return Secrecy::none;
  if (ends_with_any("pass secret password passwd passphrase credential authorization"))
    return Secrecy::password;
  return ends_with_any("token key keyid") ? Secrecy::key : Secrecy::none;
}

Secrecy secrecy_of(std::string_view name) {
  // These name something about a key or a token, as in MAX_TOKEN_LEN and GIT_CONFIG_KEY_0.
  const Strings about = words("max min num len length size count limit prefix type config");
  Secrecy secrecy = Secrecy::none;
  bool is_only_about = false;
  for (const std::string& word : words(lower(name), "_-.")) {
    secrecy = std::max(secrecy, secrecy_of_word(word));
    is_only_about = is_only_about || includes(about, word);
  }
  const bool names_a_service = has(lower(name), "api");
  return secrecy == Secrecy::key && is_only_about && !names_a_service ? Secrecy::none : secrecy;
}

/// A switch, a count or the path of a file tells nothing, whatever it is called.
bool tells_nothing(const std::string& value) {
  if (value.size() < 3 || (all_digits(value) && value.size() < 6)) return true;
  return includes(words("true false yes off none"), lower(value)) ||
         (value.starts_with('/') && is_allowed(value, Use::see));
}

/// The values of `name=value` and `"name": "value"` whose names call them secrets.
Strings assigned_secrets(std::string_view text) {
  constexpr size_t shortest_key = 8;
  Strings found;
  for (Cursor cursor{text}; !cursor.done();) {
    const auto is_in_name = [](char c) { return is_alnum(c) || c == '_' || c == '-' || c == '.'; };
    cursor.take_while(std::not_fn(is_in_name));
    const std::string name = cursor.take_while(is_in_name);
    if (cursor.accept_any({"=", "\":", "':"}).empty()) continue;
    const Secrecy secrecy = secrecy_of(name);
    if (secrecy == Secrecy::none) continue;
    const std::string gap =
        cursor.take_while([](char c) { return c == ' ' || c == '"' || c == '\''; });
    const std::string value = cursor.take_while(
        [](char c) { return c != ';' && c != ',' && word_ends.find(c) == std::string_view::npos; });
    const bool is_next_word = gap.ends_with(' ');
    if (!is_next_word && !tells_nothing(value) &&
        (secrecy == Secrecy::password || value.size() >= shortest_key))
      found.push_back(value);
  }
  return found;
}

bool is_known_token(std::string_view word) {
  constexpr size_t shortest_token = 20;
  return word.size() >= shortest_token && is_word(word, "-_") &&
         starts_with_any(word,
                         "hf_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- pypi-Ag sk- xoxb- "
                         "xoxp- AKIA ASIA nvapi- rpa_") &&
         std::ranges::any_of(word, [](char c) { return is_digit(c) || (c >= 'A' && c <= 'Z'); });
}

/// The secrets that show by their form in a text, apart from those in URLs.
Strings secrets_by_form(std::string_view text) {
  Strings found = assigned_secrets(text);
  std::string previous;
  for (const std::string& word : words(text, word_ends)) {
    const bool is_announced = previous == "Bearer" || previous == "--password" ||
                              previous == "--token" ||
                              (previous == "Basic" && word.size() % 4 == 0 && word.size() >= 12);
    if (is_announced && !tells_nothing(word)) found.push_back(word);
    for (const std::string& part : words(word, "=:,;()[]{}<>@/.")) {
      if (is_known_token(part)) found.push_back(part);
    }
    previous = word;
  }
  return found;
}

/// Of an address, which in a variable may lack its scheme, as in `user:password@proxy:3128`.
std::string password_in(const std::string& word) {
  if (looks_like_url(word)) return after(Url::parse(word).value_or(Url{}).userinfo, ":");
  const bool names_an_image = has(word, "@sha256:");
  const std::string login = word.substr(0, word.rfind('@'));
  if (!has(word, "@") || names_an_image || !is_word(before(login, ":"), "-_.%")) return "";
  return after(login, ":");
}

/// What a secret variable's value gives away: all of it, or the logins and tokens inside it.
Strings secrets_in(const std::string& name, const std::string& value) {
  if (secrecy_of(name) != Secrecy::none || has(value, "PRIVATE KEY-----")) return {value};
  Strings found = secrets_by_form(value);
  for (const std::string& word : words(value, word_ends)) {
    if (const std::string password = password_in(word); !password.empty())
      append(found, Strings{password, percent_decode(password)});
  }
  return found;
}

std::string without_queries(std::string text, const std::function<bool(const Url&)>& goes) {
  for (size_t at = 0; (at = text.find("://", at)) != std::string::npos;) {
    at = std::min(text.find_first_of("?#\" \t\r\n", at), text.size());
    if (text[at] != '?') continue;
    const size_t length = text.find_first_of("#\"'` \t\r\n", at) - at;
    if (goes({.query = replace_all(text.substr(at, length), "\\u0026", "&")}))
      text.erase(at, length);
  }
  return text;
}

}  // namespace

std::string token_from_variables(Service service) {
  for (const TokenVariable& token : token_variables) {
    if (token.service == service && !variable(token.name).empty()) return variable(token.name);
  }
  return "";
}

bool is_secret(std::string_view name, const std::string& value) {
  if (secrecy_of(name) != Secrecy::none && !tells_nothing(value)) return true;
  return without_logins(value) != value || !secrets_in("", value).empty();
}

bool is_named_for_logins(const std::string& name) {
  const bool is_example = has(name, "example") || has(name, "sample") || has(name, "template");
  if (name.starts_with(".env.") || name.ends_with(".env")) return !is_example;
  return includes(
      words(".envrc .netrc .pgpass .pypirc .npmrc .git-credentials .docker .ssh .aws .kube "
            "pip.conf id_rsa id_ecdsa id_ed25519"),
      name);
}

bool holds_logins(const fs::path& path) {
  if (is_named_for_logins(path.filename())) return true;
  if ((path.extension() != ".pem" && path.extension() != ".key") || !is_file(path)) return false;
  bool has_key = false;
  with_mapped_file(path, [&](std::string_view bytes) { has_key = has(bytes, "PRIVATE KEY-----"); });
  return has_key;
}

Strings remove_secrets(Variables& variables) {
  Strings changed;
  Variables kept;
  for (const auto& entry : variables) {
    const auto& [name, value] = entry;
    const auto names_it = [&](const TokenVariable& token) { return entry.first == token.name; };
    if (name.starts_with("PROVISION_") || std::ranges::any_of(token_variables, names_it)) continue;
    if (includes(words("http_proxy https_proxy all_proxy"), lower(name)) ||
        !is_secret(name, value)) {
      kept.insert(entry);
      continue;
    }
    changed.push_back(name);
    // A compiler's other flags decide what is built.
    Strings flags = words(value);
    std::erase_if(flags, [](const std::string& flag) { return is_secret("", flag); });
    if (value.starts_with('-') && !flags.empty() && !is_secret(name, join(flags, " ")))
      kept[name] = join(flags, " ");
  }
  // git refuses a list of settings that has a gap.
  const auto is_of_git = [](const std::string& name) { return name.starts_with("GIT_CONFIG_"); };
  if (std::ranges::any_of(changed, is_of_git)) kept.erase("GIT_CONFIG_COUNT");
  variables = std::move(kept);
  return changed;
}

std::string without_logins(std::string_view text) {
  return redact_urls(
      without_queries(std::string(text), [](const Url& url) { return url.stored() != url.str(); }));
}

std::string without_secrets(std::string_view text, const Variables& more) {
  std::string result =
      redact_urls(without_queries(std::string(text), [](const Url& /*url*/) { return true; }));
  Strings secrets = secrets_by_form(result);
  for (const Variables& variables : {all_variables(), more}) {
    for (const auto& [name, value] : variables) {
      if (is_secret(name, value)) append(secrets, secrets_in(name, value));
    }
  }
  // A shorter one is also part of ordinary words. One may hold another, so the longest go first.
  constexpr size_t shortest_secret = 4;
  sort_unique(secrets);
  std::ranges::stable_sort(secrets, std::greater(), &std::string::size);
  for (const std::string& secret : secrets) {
    if (secret.size() >= shortest_secret) result = replace_all(result, secret, "***");
  }
  return result;
}

}  // namespace provision
