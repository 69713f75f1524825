#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace provision {

/// A URL whose text never includes its user and password.
struct Url {
  std::string scheme;
  /// Still percent-encoded, as are `path` and `query`.
  std::string userinfo;
  /// In lower case, with the port unless it is the scheme's default.
  std::string host;
  std::string path;
  std::string query;
  std::string fragment;

  static std::optional<Url> parse(std::string_view text);
  /// Like parse, but throws a usage error.
  static Url of(std::string_view text);
  static Url of_path(std::string_view absolute_path);
  /// What a user gave as "URL or path". A path is relative to the current folder, or to `~`.
  static Url of_url_or_path(const std::string& text);

  bool is_http() const { return scheme == "http" || scheme == "https"; }
  /// `s3://BUCKET/KEY`, at whichever service AWS's settings name.
  bool is_s3() const { return scheme == "s3"; }
  /// Whether requests go to it as it is.
  bool is_served() const { return is_http() || is_s3(); }
  bool is_file() const { return scheme == "file"; }
  std::string origin() const { return scheme + "://" + host; }
  std::string hostname() const;
  /// The last part of the path, decoded.
  std::string file_name() const;
  std::string local_path() const;
  /// The value of `name=` in the fragment.
  std::string fragment_value(std::string_view name) const;

  /// What is requested.
  std::string str() const;
  /// For messages: no query either, since that may be a signature.
  std::string shown() const { return origin() + path; }
  /// For files: a query is dropped if it looks like a token or a signature.
  std::string stored() const;

  /// Follows a link. Credentials carry over within one origin.
  Url resolve(std::string_view reference) const;
  /// Appends an already encoded path.
  Url operator/(std::string_view relative) const;
};

bool looks_like_url(std::string_view text);
/// Leaves `+` as it is: in a path it never means a space.
std::string percent_decode(std::string_view text);
std::string percent_encode(std::string_view text, std::string_view keep = "");
/// Removes the user and password from every URL in `text`, such as another program's output.
std::string redact_urls(std::string_view text);

}  // namespace provision
