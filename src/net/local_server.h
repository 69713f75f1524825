#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "util/files.h"

namespace provision {

/// A small HTTP server on loopback for one child process. Its address has a random part, so that
/// other users of the machine cannot read from it.
class LocalServer {
 public:
  struct Reply {
    int status = 404;
    std::string type = "text/plain";
    std::string body;
  };
  /// Gets the path below the server's address. Runs on several threads, and must not throw.
  using Handler = std::function<Reply(const std::string& path)>;

  LocalServer(Handler handler, unsigned threads);
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  /// Ends in a slash.
  const std::string& url() const { return url_; }

 private:
  void serve();

  Handler handler_;
  File socket_;
  std::string secret_;
  std::string url_;
  std::vector<std::thread> threads_;
};

}  // namespace provision
