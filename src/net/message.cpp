#include "net/message.h"

#include <curl/curl.h>
#include <ctime>

#include "net/markup.h"
#include "net/secrets.h"
#include "util/json.h"
#include "util/random.h"

namespace provision {
namespace {

using std::chrono::seconds;

constexpr seconds longest_pause(600);

seconds until(int64_t epoch) {
  return seconds(std::max<int64_t>(epoch - std::time(nullptr), 0) + 1);
}

std::string access_hint(const Response& response, const Url& asked, const Credentials& credentials,
                        const std::string& index) {
  const bool sent = !credentials.authorization(asked).empty();
  if (credentials.is_github_api(asked) || asked.host == credentials.github_host) {
    return credentials.github_token.empty() ? "if the repository is private, set GH_TOKEN or "
                                              "GITHUB_TOKEN; otherwise check the tag and file name"
                                            : "check the tag and file name, and that GH_TOKEN is "
                                              "valid and may use this repository";
  }
  if (credentials.is_hugging_face(asked)) {
    const std::string code = response.header("x-error-code");
    if (code == "GatedRepo")
      return "the repository is gated: accept its terms on its page, and set HF_TOKEN to that "
             "account's token";
    if (code == "RevisionNotFound")
      return "the repository has no such branch or commit; check the link";
    if (code == "EntryNotFound") return "the repository has no such file; check the path";
    if (response.status == 401 && credentials.sends_hugging_face_token(asked) &&
        token_from_variables(Service::hugging_face).empty())
      return "the stored login has expired or was revoked: run `hf auth login` again";
    return sent ? "check the repository's name, and that HF_TOKEN is valid and may read it"
                : "the repository is private or does not exist: set HF_TOKEN or run `hf auth "
                  "login`, and check its name";
  }
  if (response.status == 404 && asked.path.ends_with(".toml"))
    return "check the address of the manifest, or of the bundle that should have it";
  if (response.status == 404 || response.status == 410)
    return "check the address; if the file was deleted, add `mirrors` to the pin or use a bundle "
           "(--mirror)";
  if (response.status == 403)
    return "the server knows no such file, or these credentials may not read it; a signed link may "
           "have expired";
  return sent ? "the credentials were refused; check them"
              : fmt::format(
                    "put credentials for {} in ~/.netrc, or for an index in "
                    "{} and _PASSWORD",
                    asked.hostname(),
                    index_variable_name(index.empty() ? "<NAME>" : index, "USERNAME"));
}

/// Empty if the usual one does.
std::string bucket_hint(const Response& response) {
  const std::string code = xml_text(response.body, "Code");
  const std::string service = "that AWS_ENDPOINT_URL or the profile names the right service";
  if (code == "NoSuchBucket") return "check the bucket's name, and " + service;
  if (code == "RequestTimeTooSkewed") return "set this machine's clock right";
  if (response.status == 501)
    return "provision writes only to services that have conditional writes (If-None-Match)";
  if (response.status / 100 == 3 || response.status == 405)
    return "check AWS_REGION, and " + service;
  if (response.status != 400 && response.status != 401 && response.status != 403) return "";
  if (response.login_source.empty())
    return "no login was found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put the keys "
           "in ~/.aws/credentials, under [default] or the profile that AWS_PROFILE names";
  if (has(code, "Token"))
    return fmt::format("the login of {} has expired or is not valid; renew it",
                       response.login_source);
  return fmt::format(
      "check that the login of {} is valid and may do this and list the bucket, and {}",
      response.login_source, service);
}

/// The server's own words. GitHub's are only "Validation Failed" without its list of errors.
std::string reason_in(const Response& response) {
  if (std::string stated = response.header("x-error-message"); !stated.empty()) return stated;
  if (const std::string code = xml_text(response.body, "Code");
      response.url.is_s3() && !code.empty())
    return fmt::format("{}: {}", code, xml_text(response.body, "Message"));
  const Json answer = parse_json(response.body);
  Strings parts{text_of(answer, "message")};
  for (const Json& error : member(answer, "errors")) {
    const std::string message = text_of(error, "message");
    parts.push_back(message.empty() ? trim(text_of(error, "field") + " " + text_of(error, "code"))
                                    : message);
  }
  std::erase(parts, "");
  return join(parts, ": ");
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<ContentRange> Response::content_range() const {
  const Strings fields = words(header("content-range"), " -/");
  if (fields.size() != 4 || fields[0] != "bytes") return std::nullopt;
  const auto first = to_number(fields[1]);
  const auto last = to_number(fields[2]);
  const auto total = to_number(fields[3]);
  if (!first || !last || !total || *first > *last || *last >= *total) return std::nullopt;
  return ContentRange{*first, *last, *total};
}

std::optional<Url> Response::next_page() const {
  for (const std::string& link : words(header("link"), "<")) {
    if (has(after(link, ">"), "next")) return url.resolve(before(link, ">"));
  }
  return std::nullopt;
}

std::optional<seconds> Response::requested_pause() const {
  const auto bounded = [](uint64_t value) {
    return static_cast<int64_t>(std::min<uint64_t>(value, UINT32_MAX));
  };
  if (const std::string value = header("retry-after"); !value.empty()) {
    if (const auto count = to_number(value)) return seconds(bounded(*count));
    if (const time_t date = curl_getdate(value.c_str(), nullptr); date >= 0) return until(date);
  }
  const auto reset = to_number(header("x-ratelimit-reset"));
  if (reset && (header("x-ratelimit-remaining") == "0" || status == 429))
    return until(bounded(*reset));
  for (const std::string& field : words(status == 429 ? header("ratelimit") : "", "; ,")) {
    if (field.starts_with("t=")) return seconds(bounded(to_number(field.substr(2)).value_or(1)));
  }
  // GitHub may give no header with these, and then asks for a minute.
  if ((status == 403 || status == 429) && has(body, "secondary rate limit")) return seconds(60);
  return std::nullopt;
}

bool Response::is_worth_retrying() const {
  const auto pause = requested_pause();
  if (fault == Fault::permanent || pause > longest_pause) return false;
  if (fault != Fault::none) return true;
  // GitHub says that a rate limit is used up with a 403 and a time.
  if (status == 403) return pause.has_value();
  return status == 408 || status == 429 || (status / 100 == 5 && status != 501);
}

std::optional<std::chrono::milliseconds> Response::retry_delay(unsigned failures,
                                                               unsigned retries) const {
  if (!is_worth_retrying()) return std::nullopt;
  const auto pause = requested_pause();
  // A host that cannot be reached at all is given up sooner, so that a mirror gets its turn.
  if (failures > (fault == Fault::unreachable ? std::min(retries, 3U) : retries))
    return std::nullopt;
  const uint64_t backoff = uint64_t{100} << std::min(failures, 8U);
  const uint64_t jitter = to_number(random_hex(4), 16).value_or(0) % backoff;
  return pause ? *pause + std::chrono::milliseconds(jitter % 250)
               : std::chrono::milliseconds(backoff / 2 + jitter);
}

Error Response::failure(const Url& asked, const Credentials& credentials,
                        const std::string& index) const {
  const std::string subject = fmt::format("{}{}", asked.shown(),
                                          redirected && url.origin() != asked.origin()
                                              ? fmt::format(" (redirected to {})", url.host)
                                              : "");
  if (fault != Fault::none) {
    std::string hint =
        "check the address, the network and any proxy (HTTPS_PROXY), then run the command again; "
        "downloads resume";
    if (has(lower(fault_text), "certificate"))
      hint = "if the server uses a private CA, set SSL_CERT_FILE to a bundle that has it";
    if (asked.is_s3() && fault == Fault::unreachable)
      hint =
          "check the network, any proxy (HTTPS_PROXY), and the service that AWS_ENDPOINT_URL or "
          "the profile names";
    return {Code::network, fmt::format("cannot fetch {}: {}", subject, fault_text), hint};
  }
  std::string detail = reason_in(*this);
  // A server may quote the request.
  if (const std::string secret = after(credentials.authorization(asked), " "); !secret.empty())
    detail = replace_all(detail, secret, "***");
  const std::string text =
      fmt::format("{} answered HTTP {}{}", subject, status,
                  detail.empty() ? "" : fmt::format(" ({})", detail.substr(0, 300)));
  if (const std::string hint = asked.is_s3() ? bucket_hint(*this) : ""; !hint.empty())
    return {Code::network, text, hint};
  if (const auto pause = requested_pause(); status == 429 || (status == 403 && pause)) {
    return {Code::network, text + ": the rate limit is used up",
            fmt::format("try again {}; a token (HF_TOKEN, GH_TOKEN) raises the limit",
                        pause ? fmt::format("in {} seconds", pause->count()) : "later")};
  }
  if (status == 407)
    return {Code::network, text + ": the proxy needs authentication",
            "put the login in HTTPS_PROXY and HTTP_PROXY, as http://USER:PASSWORD@HOST:PORT"};
  if (status == 401)
    return {Code::network, text + ": authentication is needed",
            access_hint(*this, asked, credentials, index)};
  if (status == 403)
    return {Code::network, text + ": access is forbidden",
            access_hint(*this, asked, credentials, index)};
  if (status == 404 || status == 410)
    return {Code::network, text + ": not found", access_hint(*this, asked, credentials, index)};
  if (status == 422 && credentials.is_github_api(asked))
    return {Code::network, text,
            "check the repository's releases and its rules for tags, then run the command again"};
  return {Code::network, text, "try again later, or use a mirror"};
}

}  // namespace provision
