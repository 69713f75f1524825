#pragma once

#include <mutex>

#include "util/files.h"

struct x509_store_st;

namespace provision {

/// The CA bundle: the one that the usual variables name, or else the distribution's. It is looked
/// for at run time, because the static binary runs on any distribution. Empty if there is none.
fs::path find_ca_bundle();

/// The trusted certificates, parsed once for all connections. Thread-safe.
class TrustStore {
 public:
  TrustStore() = default;
  TrustStore(const TrustStore&) = delete;
  TrustStore& operator=(const TrustStore&) = delete;
  ~TrustStore();

  /// Throws a network error if there are no certificates to trust.
  void load();
  /// Gives them to an SSL_CTX. `load` must have succeeded.
  void install(void* ssl_context) const;

 private:
  std::mutex mutex_;
  x509_store_st* store_ = nullptr;
};

}  // namespace provision
