#include "net/s3_access.h"

#include "net/markup.h"
#include "util/hash.h"

namespace provision {
namespace {

std::string canonical_query(const std::string& query) {
  std::multimap<std::string, std::string> sorted;
  for (const std::string& pair : words(query, "&"))
    sorted.emplace(percent_encode(percent_decode(before(pair, "="))),
                   percent_encode(percent_decode(after(pair, "="))));
  Strings pairs;
  for (const auto& [name, value] : sorted) pairs.push_back(fmt::format("{}={}", name, value));
  return join(pairs, "&");
}

/// The service refuses a body that has another.
std::string sha256_of_body(const Request& request) {
  return request.upload == nullptr ? sha256_of(request.body) : sha256_of(*request.upload);
}

/// Empty unless it refuses, and names the bucket's.
std::string region_named_by(const Response& response) {
  if (response.status < 300) return "";
  std::string region = response.header("x-amz-bucket-region");
  if (region.empty()) region = xml_text(response.body, "Region");
  return is_word(region, "-_") ? region : "";
}

/// S3 may answer 200 before it has put an upload together, and then report a failure in the body.
/// It also calls a stalled upload a bad request.
void correct_status(const Request& request, Response& response) {
  const bool fails_late =
      request.method == "POST" && response.ok() && has(response.body, "<Error>");
  if (!fails_late && response.status != 400) return;
  static const std::map<std::string, int> statuses{{"InvalidPart", 400},
                                                   {"NoSuchUpload", 404},
                                                   {"RequestTimeout", 408},
                                                   {"ConditionalRequestConflict", 409},
                                                   {"PreconditionFailed", 412}};
  if (const auto found = statuses.find(xml_text(response.body, "Code")); found != statuses.end()) {
    response.status = found->second;
  } else if (fails_late) {
    response.status = 500;
  }
}

/// An expired token gets a 400, and the answer to a HEAD has no body that would say so.
bool may_refuse_login(const Response& response) {
  return response.status == 400 || response.status == 401 || response.status == 403;
}

}  // namespace

Url s3_service_url(const Url& url, const AwsSettings& settings, const std::string& region) {
  if (!url.userinfo.empty() || !is_word(url.host, ".-_"))
    throw Error(Code::usage, "an s3:// address takes no login and no port",
                "write it as s3://BUCKET/PATH, name the service with AWS_ENDPOINT_URL, and give "
                "the login in AWS's variables or a profile");
  std::string key = percent_decode(url.path);
  // libcurl would resolve them, which could lead into another bucket.
  if (const Strings parts = split(key, '/'); includes(parts, "..") || includes(parts, "."))
    throw Error(Code::usage, fmt::format("{} has `.` or `..` in its path", url.shown()),
                "write the path without them");
  if (key.ends_with('/') && url.query.empty()) key += "index.html";

  Url service =
      settings.endpoint.value_or(Url{.scheme = "https",
                                     .host = fmt::format("s3.{}.amazonaws.com{}", region,
                                                         region.starts_with("cn-") ? ".cn" : "")});
  // Amazon's certificates do not cover a name with more dots.
  if (settings.endpoint ? settings.has_bucket_in_host : is_word(url.host, "-")) {
    service.host = fmt::format("{}.{}", url.host, service.host);
    if (key.empty()) key = "/";
  } else {
    service.path += "/" + url.host;
  }
  service.path += percent_encode(key, "/");
  service.query = canonical_query(url.query);
  return service;
}

S3Access::S3Access(Reporter& reporter)
    : reporter_(reporter),
      settings_(lazy([&reporter] { return AwsSettings::read(all_variables(), reporter); })) {}

AwsLogin S3Access::login() {
  const std::lock_guard guard(mutex_);
  if (!login_) login_ = AwsLogin::find(settings_.get(), reporter_);
  if (std::chrono::system_clock::now() < login_->renew_at) return *login_;
  // The old one may last until a later try.
  login_->renew_at = std::chrono::system_clock::now() + std::chrono::seconds(30);
  if (AwsLogin next = AwsLogin::find(settings_.get(), reporter_); !next.keys.id.empty())
    login_ = std::move(next);
  return *login_;
}

bool S3Access::renew(const AwsLogin& refused) {
  const std::lock_guard guard(mutex_);
  if (login_ && login_->keys != refused.keys) return true;
  if (std::chrono::steady_clock::now() < no_renewal_before_) return false;
  // Another program may have written new keys into the profile.
  AwsLogin next = AwsLogin::find(AwsSettings::read(all_variables(), reporter_), reporter_);
  if (next.keys.id.empty() || next.keys == refused.keys) {
    no_renewal_before_ = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    return false;
  }
  login_ = std::move(next);
  return true;
}

std::string S3Access::region_of(const Url& url) {
  const std::lock_guard guard(mutex_);
  return regions_.try_emplace(url.host, settings_.get().region).first->second;
}

Response S3Access::send_as(const AwsLogin& login, const Request& request, const Send& send) {
  const AwsKeys& keys = login.keys;
  Request outgoing = request;
  if (!keys.id.empty())
    outgoing.headers.push_back("x-amz-content-sha256: " + sha256_of_body(request));
  if (!keys.token.empty()) outgoing.headers.push_back("x-amz-security-token: " + keys.token);
  const auto send_to = [&](const std::string& region) {
    outgoing.url = s3_service_url(request.url, settings_.get(), region);
    if (!keys.id.empty()) outgoing.signer = Signer{region, keys.id, keys.secret};
    return send(outgoing);
  };

  const std::string region = region_of(request.url);
  Response response = send_to(region);
  if (const std::string named = region_named_by(response); !named.empty() && named != region) {
    {
      const std::lock_guard guard(mutex_);
      regions_[request.url.host] = named;
    }
    response = send_to(named);
  }
  correct_status(request, response);
  response.url = request.url;
  response.login_source = login.source;
  // A refusal may quote the request.
  for (const std::string& secret : {keys.token, keys.id}) {
    if (response.status >= 400 && !secret.empty())
      response.body = replace_all(response.body, secret, "***");
  }
  return response;
}

Response S3Access::exchange(const Request& request, const Send& send) {
  const AwsLogin first = login();
  Response response = send_as(first, request, send);
  if (first.keys.id.empty() || !may_refuse_login(response)) return response;
  if (renew(first)) response = send_as(login(), request, send);
  if (!may_refuse_login(response) || (request.method != "GET" && request.method != "HEAD"))
    return response;

  Response open = send_as({}, request, send);
  if (open.status / 100 != 2 && open.status != 304 && open.status != 404) return response;
  reporter_.warn(fmt::format("{} refuses the login of {}; reading it without one",
                             request.url.origin(), first.source));
  return open;
}

}  // namespace provision
