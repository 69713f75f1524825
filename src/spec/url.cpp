#include "spec/url.h"

#include "util/error.h"
#include "util/text.h"

namespace provision {
namespace {

/// Encodes what people paste raw, such as spaces, and leaves existing escapes alone.
std::string encode_loosely(std::string_view text) {
  return percent_encode(text, "%/:@!$&'()*+,;=?");
}

std::string cut_from(std::string& text, char separator) {
  const size_t at = text.find(separator);
  if (at == std::string::npos) return "";
  std::string tail = text.substr(at + 1);
  text.resize(at);
  return tail;
}

std::string without_dot_segments(const std::string& path) {
  Strings kept;
  const Strings parts = split(path, '/');
  for (const std::string& part : parts) {
    if (part == ".." && kept.size() > 1) kept.pop_back();
    if (part != ".." && part != ".") kept.push_back(part);
  }
  if (parts.back() == "." || parts.back() == "..") kept.emplace_back();
  return join(kept, "/");
}

}  // namespace

bool looks_like_url(std::string_view text) {
  return has(text, "://") && is_word(before(text, "://"), "+.-");
}

std::optional<Url> Url::parse(std::string_view text) {
  std::string rest = trim(text);
  if (!looks_like_url(rest)) return std::nullopt;
  Url url{.scheme = lower(before(rest, "://"))};
  rest = after(rest, "://");
  url.fragment = cut_from(rest, '#');
  url.query = encode_loosely(cut_from(rest, '?'));
  const std::string authority = before(rest, "/");
  url.path = encode_loosely(rest.substr(authority.size()));
  url.host = lower(after_last(authority, '@'));
  if (has(authority, "@")) url.userinfo = authority.substr(0, authority.rfind('@'));
  const std::string_view default_port = url.scheme == "https" ? ":443" : ":80";
  if (url.is_http() && url.host.ends_with(default_port)) url.host.erase(url.host.rfind(':'));
  if (url.host.empty() ? !url.scheme.ends_with("file") : !is_word(url.host, ".-_:[]"))
    return std::nullopt;
  // A password with a raw slash in it would otherwise be printed as a port.
  const std::string port = url.host.substr(url.hostname().size());
  if (!port.empty() && !all_digits(port.substr(1))) return std::nullopt;
  return url;
}

Url Url::of(std::string_view text) {
  if (auto url = parse(text)) return *url;
  throw Error(
      Code::usage,
      fmt::format("`{}` is not a URL",
                  before(has(text, "@") ? "…@" + after_last(text, '@') : std::string(text), "?")),
      "write it as https://host/path");
}

Url Url::of_path(std::string_view absolute_path) {
  return {.scheme = "file", .path = percent_encode(absolute_path, "/")};
}

std::string Url::hostname() const {
  return host.starts_with('[') ? host.substr(0, host.find(']') + 1) : before(host, ":");
}

std::string Url::file_name() const {
  return after_last(percent_decode(path), '/');
}

std::string Url::local_path() const {
  return percent_decode(path);
}

std::string Url::fragment_value(std::string_view name) const {
  for (const std::string& pair : split(fragment, '&')) {
    if (lower(before(pair, "=")) == name) return percent_decode(after(pair, "="));
  }
  return "";
}

std::string Url::str() const {
  return query.empty() ? shown() : fmt::format("{}?{}", shown(), query);
}

std::string Url::stored() const {
  for (const std::string& pair : split(lower(query), '&')) {
    for (const char* mark : {"sig", "token", "key", "secret", "credential", "auth", "jwt", "pass",
                             "policy", "expires", "hmac"}) {
      if (has(before(pair, "="), mark)) return shown();
    }
  }
  return str();
}

Url Url::resolve(std::string_view reference) const {
  std::string full(reference);
  if (reference.starts_with("//")) {
    full = fmt::format("{}:{}", scheme, reference);
  } else if (reference.starts_with('/')) {
    full = origin() + full;
  } else if (reference.starts_with('?')) {
    full = shown() + full;
  } else if (!looks_like_url(reference)) {
    full = fmt::format("{}{}/{}", origin(), path.substr(0, path.rfind('/')), reference);
  }
  Url target = of(full);
  if (!looks_like_url(reference)) target.path = without_dot_segments(target.path);
  if (target.userinfo.empty() && target.origin() == origin()) target.userinfo = userinfo;
  return target;
}

Url Url::operator/(std::string_view relative) const {
  Url child = *this;
  if (!child.path.ends_with('/')) child.path += '/';
  child.path += relative;
  return child;
}

std::string percent_decode(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte =
        text[i] == '%' && i + 2 < text.size() ? to_number(text.substr(i + 1, 2), 16) : std::nullopt;
    result += byte ? static_cast<char>(*byte) : text[i];
    if (byte) i += 2;
  }
  return result;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
  std::string result;
  for (const char c : text) {
    if (is_alnum(c) || c == '-' || c == '.' || c == '_' || c == '~' || includes(keep, c)) {
      result += c;
    } else {
      result += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return result;
}

std::string redact_urls(std::string_view text) {
  std::string result(text);
  for (size_t at = 0; (at = result.find("://", at)) != std::string::npos;) {
    at += 3;
    const size_t end = std::min(result.find_first_of("/ \t\n", at), result.size());
    const size_t mark = std::string_view(result).substr(at, end - at).rfind('@');
    if (mark != std::string::npos && result.compare(at, mark, "git") != 0)
      result.erase(at, mark + 1);
  }
  return result;
}

}  // namespace provision
