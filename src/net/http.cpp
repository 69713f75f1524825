#include "net/http.h"

#include <curl/curl.h>
#include <nss.h>

#include <array>

#include "net/s3_access.h"
#include "util/config.h"
#include "util/interrupt.h"

namespace provision {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int most_redirects = 10;
constexpr size_t most_buffered = 128'000'000;

/// The state of one request, shared with libcurl's callbacks, through which nothing may throw.
struct Exchange {
  const Request& request;
  const Receiver* receiver;
  std::chrono::seconds timeout;
  Response response;
  bool started = false;
  bool stopped = false;
  bool stalled = false;
  uint64_t uploaded = 0;
  curl_off_t moved = 0;
  Clock::time_point last_moved = Clock::now();
  std::exception_ptr failure;

  bool streaming() const { return receiver != nullptr && response.status / 100 == 2; }

  bool take(std::string_view bytes) {
    if (!streaming()) {
      response.body += bytes;
      // Do not buffer a whole wheel from a server that ignores Range.
      stopped = !request.range.empty() && response.status == 200;
      if (response.body.size() > most_buffered)
        throw Error(Code::network,
                    fmt::format("the answer from {} is too large", request.url.shown()));
      return !stopped;
    }
    stopped = (!std::exchange(started, true) && !receiver->start(response, bytes)) ||
              (!bytes.empty() && !receiver->data(bytes));
    return !stopped;
  }

  template <class Work>
  static bool guarded(void* self, Work work) {
    auto& exchange = *static_cast<Exchange*>(self);
    try {
      return work(exchange);
    } catch (...) {
      exchange.failure = std::current_exception();
      return false;
    }
  }

  static size_t on_header(char* data, size_t /*one*/, size_t size, void* self) {
    Response& response = static_cast<Exchange*>(self)->response;
    const std::string_view line(data, size);
    if (line.starts_with("HTTP/")) {
      response.headers.clear();
      response.status = static_cast<int>(to_number(after(line, " ").substr(0, 3)).value_or(0));
    } else if (has(line, ":")) {
      response.headers[lower(before(line, ":"))] = trim(after(line, ":"));
    }
    return size;
  }

  static size_t on_data(char* data, size_t /*one*/, size_t size, void* self) {
    return guarded(self,
                   [&](Exchange& exchange) {
                     return exchange.take({data, size});
                   })
               ? size
               : 0;
  }

  static size_t on_upload(char* data, size_t /*one*/, size_t size, void* self) {
    const bool read = guarded(self, [&](Exchange& exchange) {
      size = std::min<uint64_t>(size, exchange.request.upload->size() - exchange.uploaded);
      exchange.request.upload->read_at(exchange.uploaded, data, size);
      exchange.uploaded += size;
      return true;
    });
    return read ? size : CURL_READFUNC_ABORT;
  }

  /// Only the caller knows whether an upload may be sent twice. After one that broke off, libcurl 8
  /// also rewinds the handle's next request, and without this would take `self` for a FILE.
  static int on_rewind(void* self, curl_off_t /*offset*/, int /*origin*/) {
    return static_cast<Exchange*>(self)->uploaded == 0 ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
  }

  static int on_progress(void* self, curl_off_t /*total*/, curl_off_t down, curl_off_t /*total*/,
                         curl_off_t up) {
    const bool go_on = guarded(self, [&](Exchange& exchange) {
      throw_if_interrupted();
      if (down + up >= exchange.moved + static_cast<curl_off_t>(NetworkOptions::least_progress)) {
        exchange.moved = down + up;
        exchange.last_moved = Clock::now();
      }
      const ByteReader* upload = exchange.request.upload;
      const bool is_sent = upload == nullptr || exchange.uploaded == upload->size();
      const int patience = exchange.request.is_slow_to_answer && is_sent ? 10 : 1;
      exchange.stalled = Clock::now() - exchange.last_moved > exchange.timeout * patience;
      exchange.stopped =
          exchange.stopped || (exchange.receiver != nullptr && exchange.receiver->cancelled());
      return !exchange.stalled && !exchange.stopped;
    });
    return go_on ? 0 : 1;
  }

  void finish(CURLcode code, const char* detail) {
    if (failure) std::rethrow_exception(failure);
    if (code == CURLE_OK && streaming() && !started) take("");
    if (code == CURLE_OK || stopped) return;
    response.fault = Response::Fault::broken;
    response.fault_text = redact_urls(*detail != '\0' ? detail : curl_easy_strerror(code));
    if (stalled)
      response.fault_text = fmt::format("the transfer stalled for {} seconds", timeout.count());
    response.timed_out = stalled || code == CURLE_OPERATION_TIMEDOUT;
    // libcurl quotes the setting, which may hold a password.
    if (code == CURLE_COULDNT_RESOLVE_PROXY || has(lower(detail), "unsupported proxy"))
      response.fault_text =
          "the proxy in HTTPS_PROXY or HTTP_PROXY is malformed, or its host is unknown";
    if (code == CURLE_PARTIAL_FILE)
      response.fault_text = "the transfer was truncated: the server closed it early";
    if (includes(std::array{CURLE_COULDNT_CONNECT, CURLE_COULDNT_RESOLVE_HOST,
                            CURLE_COULDNT_RESOLVE_PROXY, CURLE_OPERATION_TIMEDOUT},
                 code)) {
      response.fault = Response::Fault::unreachable;
    }
    if (includes(std::array{CURLE_PEER_FAILED_VERIFICATION, CURLE_URL_MALFORMAT,
                            CURLE_UNSUPPORTED_PROTOCOL},
                 code)) {
      response.fault = Response::Fault::permanent;
    }
  }
};

CURLcode use_trust_store(CURL* /*handle*/, void* context, void* store) {
  static_cast<TrustStore*>(store)->install(context);
  return CURLE_OK;
}

void set_body(CURL* handle, const Request& request) {
  if (request.method == "HEAD") {
    curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    return;
  }
  if (request.method != "GET")
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.upload != nullptr) {
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, Exchange::on_upload);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE,
                     static_cast<curl_off_t>(request.upload->size()));
  } else if (!request.body.empty()) {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.c_str());
  }
}

void set_signer(CURL* handle, const Signer& signer) {
  const std::string scope = fmt::format("aws:amz:{}:s3", signer.region);
  if (curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, scope.c_str()) != CURLE_OK)
    throw Error(Code::failure, "this provision's libcurl cannot sign requests to a bucket",
                "use a released provision");
  curl_easy_setopt(handle, CURLOPT_USERNAME, signer.key_id.c_str());
  curl_easy_setopt(handle, CURLOPT_PASSWORD, signer.secret.c_str());
}

Url redirect_target(const Url& from, const std::string& location) {
  try {
    return from.resolve(location);
  } catch (const Error&) {
    throw Error(Code::network,
                fmt::format("{} redirects to something that is not a URL", from.shown()),
                "tell the server's owner, or use a mirror");
  }
}

Response read_local(const Url& url) {
  const fs::path path = url.local_path();
  auto body = read_if_present(is_folder(path) ? path / "index.html" : path);
  return {.status = body ? 200 : 404, .url = url, .body = std::move(body).value_or("")};
}

}  // namespace

/// One libcurl handle, with the connections it keeps open, out of the pool.
class Http::Lease {
 public:
  explicit Lease(Http& http) : http_(http) {
    std::unique_lock guard(http.mutex_);
    http.freed_.wait(
        guard, [&] { return !http.idle_.empty() || http.handles_ < http.options_.connections; });
    if (http.idle_.empty()) {
      if (http.handles_++ == 0) initialise();
      http.idle_.push_back(curl_easy_init());
    }
    handle_ = http.idle_.back();
    http.idle_.pop_back();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    curl_easy_reset(handle_);
    const std::lock_guard guard(http_.mutex_);
    http_.idle_.push_back(handle_);
    http_.freed_.notify_one();
  }
  CURL* handle() const { return handle_; }

 private:
  static void initialise() {
#ifdef PROVISION_STATIC
    // These two are built into glibc; any other service would be loaded from the host.
    __nss_configure_lookup("hosts", "files dns");
#endif
    curl_global_init(CURL_GLOBAL_DEFAULT);
  }

  Http& http_;
  CURL* handle_;
};

Http::Http(NetworkOptions options, Credentials credentials, Reporter& reporter)
    : options_(options),
      credentials_(std::move(credentials)),
      reporter_(reporter),
      s3_(std::make_shared<S3Access>(reporter)) {}

Http::~Http() {
  for (CURL* handle : idle_) curl_easy_cleanup(handle);
}

Response Http::hop_as(const std::string& authorization, const Request& request,
                      const Receiver* receiver) {
  Url url = request.url;
  // Some object stores read a literal plus as a space.
  if (!request.verbatim) url.path = replace_all(url.path, "+", "%2B");
  const std::string proxy = first_variable({"http_proxy", "HTTP_PROXY"});
  const bool tls = url.scheme == "https";
  if (tls) trust_.load();

  Strings header_lines = request.headers;
  if (!authorization.empty()) header_lines.push_back("Authorization: " + authorization);
  if (!request.range.empty()) header_lines.push_back("Range: bytes=" + request.range);
  // libcurl would sign these, although a proxy may change the first and the second is not sent.
  if (!request.signer) {
    if (!request.compressed) header_lines.emplace_back("Accept-Encoding: identity");
    header_lines.emplace_back("Expect:");
  }
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& line : header_lines)
    headers.reset(curl_slist_append(headers.release(), line.c_str()));

  std::array<char, CURL_ERROR_SIZE> detail{};
  const Lease lease(*this);
  while (!request.impatient && servers_.is_paused(url) &&
         (receiver == nullptr || !receiver->cancelled()))
    sleep_interruptibly(std::chrono::milliseconds(20));
  const unsigned timeout = request.impatient ? std::min(options_.timeout, 15U) : options_.timeout;
  Exchange exchange{request,
                    receiver,
                    std::chrono::seconds(timeout),
                    {.url = request.url, .redirected = request.verbatim}};
  CURL* handle = lease.handle();
  curl_easy_setopt(handle, CURLOPT_URL, url.str().c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_USERAGENT, fmt::format("provision/{}", program_version).c_str());
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 256L << 10);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT,
                   static_cast<long>(std::min(options_.timeout, 15U)));
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, Exchange::on_header);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, Exchange::on_data);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, Exchange::on_progress);
  curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, Exchange::on_rewind);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA,
                                  CURLOPT_READDATA, CURLOPT_SEEKDATA})
    curl_easy_setopt(handle, option, &exchange);
  if (request.compressed) curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "");
  if (!tls && !proxy.empty()) curl_easy_setopt(handle, CURLOPT_PROXY, proxy.c_str());
  if (const fs::path bundle = find_ca_bundle(); !bundle.empty())
    curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, bundle.c_str());
  if (tls) {
    for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_CAPATH})
      curl_easy_setopt(handle, option, static_cast<char*>(nullptr));
    curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, use_trust_store);
    curl_easy_setopt(handle, CURLOPT_SSL_CTX_DATA, &trust_);
  }
  set_body(handle, request);
  if (request.signer) set_signer(handle, *request.signer);
  exchange.finish(curl_easy_perform(handle), detail.data());
  if (!request.impatient) servers_.note(exchange.response);
  reporter_.debug(fmt::format("{} {} {} -> {} {}", request.method, url.shown(), request.range,
                              exchange.response.status, exchange.response.fault_text));
  return std::move(exchange.response);
}

/// Hugging Face refuses a dead token even for a public file.
Response Http::hop(const Request& request, const Receiver* receiver) {
  if (const auto& pass = request.pass)
    return hop_as(request.url.origin() == pass->origin ? pass->authorization : "", request,
                  receiver);
  const std::string usual = credentials_.authorization(request.url);
  if (!credentials_.sends_hugging_face_token(request.url)) return hop_as(usual, request, receiver);
  std::unique_lock guard(mutex_);
  const std::optional<std::string> accepted = accepted_at_hub_;
  guard.unlock();
  Response response = hop_as(accepted.value_or(usual), request, receiver);
  if (response.status != 401) return response;

  // A token that is refused for one repository may still be right for another.
  Strings others{usual, ""};
  if (const std::string& renewed = credentials_.renewed_hugging_face_token.get();
      !renewed.empty() && renewed != credentials_.hugging_face_token.get())
    others.insert(others.begin(), "Bearer " + renewed);
  std::erase(others, accepted.value_or(usual));
  for (const std::string& other : others) {
    Response answer = hop_as(other, request, receiver);
    if (answer.status == 401) continue;
    if (other.empty()) reporter_.warn("Hugging Face refuses your token; going on without it");
    guard.lock();
    if (answer.status != 0 && answer.status < 400) accepted_at_hub_ = other;
    return answer;
  }
  return response;
}

/// Hugging Face may sign a redirect for just the range that was asked of it, so it is asked for
/// none until it turns out to serve the file itself, as caching proxies do.
Response Http::hop_at_hub(const Request& request, const Receiver* receiver) {
  std::unique_lock guard(mutex_);
  const bool direct = served_directly_.contains(request.url.shown());
  guard.unlock();
  if (!direct) {
    Request plain = request;
    plain.range.clear();
    const Receiver no_body{
        [](const Response& /*response*/, std::string_view /*head*/) { return false; },
        {},
        [&] { return receiver != nullptr && receiver->cancelled(); }};
    Response response = hop(plain, &no_body);
    if (!response.ok()) return response;
    guard.lock();
    served_directly_.insert(request.url.shown());
    guard.unlock();
  }
  return hop(request, receiver);
}

Response Http::attempt(const Request& request, const Receiver* receiver) {
  if (request.url.is_file()) return read_local(request.url);
  if (!request.url.is_served())
    throw Error(Code::usage, fmt::format("cannot fetch {}", request.url.shown()),
                "use an https, http, s3 or file URL");
  if (options_.offline) {
    throw Error(Code::network,
                fmt::format("{} is needed, and --offline forbids fetching it", request.url.shown()),
                "run once without --offline, or apply a bundle made by `provision bundle`");
  }
  if (request.url.is_s3()) {
    Response response = s3_->exchange(
        request, [&](const Request& outgoing) { return hop_as("", outgoing, receiver); });
    if (!request.impatient) servers_.note(response);
    return response;
  }

  Request current = request;
  for (int hops = 0; hops <= most_redirects; ++hops) {
    const bool at_hub = !current.range.empty() && credentials_.is_hugging_face(current.url) &&
                        has(current.url.path, "/resolve/");
    Response response = at_hub ? hop_at_hub(current, receiver) : hop(current, receiver);
    const std::string location = response.header("location");
    if (response.status / 100 != 3 || location.empty() || !request.follow_redirects)
      return response;
    const Url next = redirect_target(current.url, location);
    if (!next.is_http() || (current.url.scheme == "https" && next.scheme != "https")) {
      throw Error(Code::network,
                  fmt::format("{} redirects from {} to {}, which is refused", request.url.shown(),
                              current.url.scheme, next.scheme),
                  "use an address that stays on https");
    }
    current.url = next;
    current.verbatim = true;
  }
  throw Error(Code::network,
              fmt::format("{} redirects more than {} times", request.url.shown(), most_redirects),
              "check the address");
}

Response Http::send(const Request& request) {
  for (unsigned failures = 1;; ++failures) {
    Response response = attempt(request);
    const auto delay = response.retry_delay(failures, options_.retries);
    if (!delay) return response;
    if (request.impatient &&
        (failures > 1 || response.timed_out || *delay > std::chrono::seconds(2)))
      return response;
    if (*delay > std::chrono::seconds(5))
      reporter_.info(fmt::format("Waiting {} s for {}", delay->count() / 1000, request.url.host));
    sleep_interruptibly(*delay);
  }
}

Response Http::require(const Request& request) {
  Response response = send(request);
  if (!response.ok()) throw response.failure(request.url, credentials_);
  return response;
}

}  // namespace provision
