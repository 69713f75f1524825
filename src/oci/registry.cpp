#include "oci/registry.h"

#include <fmt/format.h>

#include "util/containers.h"
#include "util/cursor.h"
#include "util/hash.h"
#include "util/json.h"

namespace provision {
namespace {

bool is_loopback(const std::string& hostname) {
  const Strings parts = split(hostname, '.');
  return hostname == "localhost" || hostname == "[::1]" ||
         (parts.size() == 4 && parts[0] == "127" && std::ranges::all_of(parts, all_digits));
}

std::string basic_secret(const DockerLogin& login) {
  return base64(fmt::format("{}:{}", login.user, login.secret));
}

}  // namespace

Registry::Challenge Registry::Challenge::parse(const std::string& header) {
  Cursor cursor{header};
  Challenge challenge{lower(cursor.take_while(is_alpha))};
  while (!cursor.done()) {
    cursor.take_while([](char c) { return !is_alpha(c); });
    const std::string field = lower(cursor.take_while([](char c) { return c != '='; }));
    cursor.accept("=");
    const char end = cursor.accept("\"") ? '"' : ',';
    challenge.fields[field] = cursor.take_while([end](char c) { return c != end; });
  }
  return challenge;
}

Registry::Registry(Http& http, ImageName name, Access access, Strings insecure)
    : http_(http),
      name_(std::move(name)),
      access_(access),
      insecure_(std::move(insecure)),
      origin_(lazy([this] { return find_origin(); })),
      login_(lazy([this] { return find_login(); })) {}

bool Registry::may_be_plain(const Url& url) const {
  return is_loopback(url.hostname()) ||
         std::ranges::any_of(insecure_, [&](const std::string& host) {
           return lower(host) == url.host || lower(host) == url.host + ":80";
         });
}

Url Registry::find_origin() {
  const std::string host =
      name_.registry() == ImageName::docker_hub ? "registry-1.docker.io" : name_.registry();
  Url plain = Url::of("http://" + host);
  Url secure = Url::of("https://" + host);
  if (!may_be_plain(plain)) return secure;
  // A server that wants TLS answers 400, redirects, or hangs up.
  const Response answer =
      http_.attempt({.url = plain / "v2/", .follow_redirects = false, .pass = Pass{}});
  return answer.status == 200 || answer.status > 400 ? plain : secure;
}

std::optional<DockerLogin> Registry::find_login() {
  auto login = docker_login_for(name_.registry(), http_.reporter());
  if (!login) {
    const std::string pair =
        http_.credentials().netrc_login(Url::of("https://" + name_.registry()));
    if (!pair.empty()) login = {before(pair, ":"), after(pair, ":")};
  }
  if (login) append(secrets_, {basic_secret(*login), login->secret, percent_encode(login->secret)});
  return login;
}

Url Registry::url_of(const std::string& path) {
  return origin_.get() / fmt::format("v2/{}/{}", name_.repository(), path);
}

/// The challenge's own scope is passed over: it may lack a right that comes next, and GHCR's may be
/// a mere example.
Response Registry::ask_for_token(const std::optional<DockerLogin>& login,
                                 const std::string& source) {
  auto& fields = challenge_.value().fields;
  const auto realm = Url::parse(fields["realm"]);
  const bool may_be_plain_too = realm && origin_.get().scheme == "http" && may_be_plain(*realm);
  if (!realm || !(realm->scheme == "https" || (realm->is_http() && may_be_plain_too))) {
    throw Error(
        Code::network,
        fmt::format("{} wants logins sent to `{}`, which is no https address", name_.registry(),
                    realm ? realm->shown() : ""),
        "tell the registry's owner; if both use plain HTTP, name them with --insecure-registry");
  }
  Strings scopes{fmt::format("repository:{}:{}", name_.repository(),
                             access_ == Access::push ? "pull,push" : "pull")};
  if (!source.empty()) scopes.push_back(fmt::format("repository:{}:pull", source));
  const std::string service = "service=" + percent_encode(fields["service"]);

  Request request{.url = *realm, .pass = Pass{realm->origin()}};
  if (login && login->is_refresh_token()) {
    request.method = "POST";
    request.follow_redirects = false;
    request.body =
        fmt::format("grant_type=refresh_token&client_id=provision&{}&scope={}&refresh_token={}",
                    service, percent_encode(join(scopes, " ")), percent_encode(login->secret));
    return http_.send(request);
  }
  if (login) request.pass = {realm->origin(), "Basic " + basic_secret(*login)};
  Strings query = words(realm->query, "&");
  query.push_back(service);
  for (const std::string& scope : scopes) query.push_back("scope=" + percent_encode(scope));
  request.url.query = join(query, "&");
  return http_.send(request);
}

/// Empty until the registry has asked for one. The caller holds the mutex.
std::string Registry::authorization_for(const std::string& source) {
  if (!challenge_) return "";
  if (const auto known = authorizations_.find(source); known != authorizations_.end())
    return known->second;
  const std::optional<DockerLogin>& login = login_.get();
  if (challenge_->scheme != "bearer")
    return authorizations_[source] = login ? "Basic " + basic_secret(*login) : "";

  Response answer = ask_for_token(login, source);
  const auto is_refused = [&] { return answer.status == 401 || answer.status == 403; };
  // GHCR refuses a login that has expired even for a public image.
  if (is_refused() && login && access_ == Access::pull) {
    http_.reporter().warn(
        fmt::format("{} refuses your login; going on without it", name_.registry()));
    answer = ask_for_token(std::nullopt, source);
  }
  // A repository that may not be read is only no place to mount from.
  if (is_refused() && !source.empty()) return authorizations_[source] = authorization_for("");
  if (!answer.ok()) throw failure_with_lock(answer, answer.url);
  const Json granted = parse_json(answer.body);
  // A line break would start a new header.
  const std::string token =
      join(words(text_of(granted, granted.contains("token") ? "token" : "access_token")), "");
  if (token.empty())
    throw Error(Code::network, fmt::format("{} has answered with no token", answer.url.shown()),
                "a proxy or a login page may be in the way");
  secrets_.push_back(token);
  return authorizations_[source] = "Bearer " + token;
}

Pass Registry::pass() {
  const std::lock_guard guard(mutex_);
  return {origin_.get().origin(), authorization_for("")};
}

Response Registry::send(Request request, Tries tries, const std::string& source) {
  const std::string origin = origin_.get().origin();
  for (bool is_first = true;; is_first = false) {
    std::unique_lock guard(mutex_);
    const std::string sent = authorization_for(source);
    guard.unlock();
    request.pass = {origin, sent};
    Response response = tries == Tries::one ? http_.attempt(request) : http_.send(request);
    if (response.status != 401 || response.url.origin() != origin || !is_first) return response;

    guard.lock();
    challenge_ = Challenge::parse(response.header("www-authenticate"));
    // A token lasts some minutes. Another thread may have renewed it already.
    if (value_in(authorizations_, source) == sent) authorizations_.erase(source);
  }
}

Response Registry::require(const Request& request) {
  Response response = send(request);
  if (!response.ok()) throw failure(response, request.url);
  return response;
}

Error Registry::failure(Response response, const Url& asked) {
  const std::lock_guard guard(mutex_);
  return failure_with_lock(std::move(response), asked);
}

Error Registry::failure_with_lock(Response response, const Url& asked) {
  response.headers.erase("x-error-message");
  response.body = dump_json(parse_json(response.body));
  for (const std::string& secret : secrets_) {
    const std::string quoted = dump_json(secret);
    if (!secret.empty())
      response.body = replace_all(response.body, quoted.substr(1, quoted.size() - 2), "***");
  }
  Error error = response.failure(asked, http_.credentials());
  const std::string& host = name_.registry();
  const bool is_push = access_ == Access::push;
  if (has(response.fault_text, "wrong version number"))
    return error.with_hint(
        fmt::format("if it has only plain HTTP, pass --insecure-registry {}", host));
  if (response.status == 401 || response.status == 403) {
    return error.with_hint(
        login_.get()
            ? fmt::format("check the name, and that your login for {} is still valid and may {} {}",
                          host, is_push ? "push to" : "pull", name_.repository())
            : fmt::format("check the name, and log in with `docker login {0}`, or put a login "
                          "for {0} in ~/.netrc",
                          host));
  }
  // ECR may also hang up.
  if (is_push && (response.status == 404 || has(response.fault_text, "Empty reply")))
    return error.with_hint("check the name; on ECR, create the repository first");
  if (response.status == 404)
    return error.with_hint("check the image's name, and its tag or digest");
  if (response.status == 429)
    return error.with_hint("try again later; a login may raise the limit");
  if (is_push && (response.status == 413 || response.status == 416))
    return error.with_hint("it limits the size of a request; try --chunk-size 4");
  if (is_push && !has(lower(response.fault_text), "certificate"))
    return error.with_hint("the tag is as it was; another run sends only what is missing");
  return error;
}

}  // namespace provision
