#pragma once

#include <condition_variable>

#include "net/message.h"
#include "net/trust.h"
#include "util/reporter.h"

namespace provision {

struct NetworkOptions {
  bool offline = false;
  unsigned connections = 32;
  unsigned connections_per_file = 8;
  unsigned retries = 6;
  /// Seconds without a byte after which a connection counts as stalled.
  unsigned timeout = 30;
};

/// Takes a successful body as it arrives, in place of Response::body.
struct Receiver {
  /// Called once, before the first byte. False abandons the response.
  std::function<bool(const Response&)> start;
  /// False stops the transfer, which is then not a fault.
  std::function<bool(std::string_view)> data;
  std::function<bool()> cancelled;
};

/// An HTTP client over a bounded pool of reused connections. Thread-safe.
class Http {
 public:
  Http(NetworkOptions options, Credentials credentials, Reporter& reporter);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  /// One try, following redirects. Throws only for what no retry can change.
  Response attempt(const Request& request, const Receiver* receiver = nullptr);
  /// Tries until it succeeds or retrying is no use, and returns the last response.
  Response send(const Request& request);
  /// Like send, but throws unless the response is a success.
  Response require(const Request& request);

  const NetworkOptions& options() const { return options_; }
  const Credentials& credentials() const { return credentials_; }
  Reporter& reporter() const { return reporter_; }

 private:
  class Lease;
  Response hop(const Request& request, const Receiver* receiver);

  NetworkOptions options_;
  Credentials credentials_;
  Reporter& reporter_;
  TrustStore trust_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<void*> idle_;
  unsigned handles_ = 0;
};

}  // namespace provision
