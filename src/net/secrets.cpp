#include "net/secrets.h"

#include <array>
#include <functional>

#include "spec/url.h"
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

bool is_secret_name(std::string_view name) {
  // These are also parts of ordinary words, such as PATH and AUTHOR.
  const Strings whole_words = words("pass pw pwd pat auth creds jwt cookie dsn sas bearer webhook");
  const Strings endings =
      words("token key secret password passwd passphrase credential credentials");
  const Strings parts = words(lower(name), "_-.");
  return std::ranges::any_of(parts, [&](std::string part) {
    while (!part.empty() && is_digit(part.back())) part.pop_back();
    const auto ends_it = [&](const std::string& ending) { return part.ends_with(ending); };
    return includes(whole_words, part) || std::ranges::any_of(endings, ends_it);
  });
}

/// A switch, a count or the path of a file tells nothing, whatever it is called.
bool tells_nothing(const std::string& value) {
  if (value.size() < 3 || (all_digits(value) && value.size() < 6)) return true;
  return includes(words("true false yes off none"), lower(value)) ||
         (value.starts_with('/') && is_allowed(value, Use::see));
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
  Strings found;
  std::string previous;
  for (const std::string& word : words(text, word_ends)) {
    const std::string value = after(word, "=");
    const bool is_assigned = is_word(before(word, "="), "-_.") && is_secret_name(before(word, "="));
    if (is_assigned && !tells_nothing(value)) found.push_back(value);
    const bool is_announced =
        previous == "Bearer" || previous == "--password" || previous == "--token";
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
  if (is_secret_name(name) || has(value, "PRIVATE KEY-----")) return {value};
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
  if (is_secret_name(name) && !tells_nothing(value)) return true;
  return without_logins(value) != value || !secrets_in("", value).empty();
}

void remove_secrets(Variables& variables) {
  std::erase_if(variables, [](const auto& entry) {
    const std::string& name = entry.first;
    if (includes(words("http_proxy https_proxy all_proxy"), lower(name))) return false;
    const auto names_it = [&](const TokenVariable& token) { return name == token.name; };
    return name.starts_with("PROVISION_") || std::ranges::any_of(token_variables, names_it) ||
           is_secret(name, entry.second);
  });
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
