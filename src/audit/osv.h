#pragma once

// The API of OSV: POST /v1/querybatch gives the IDs that affect each release, and GET /v1/vulns/ID
// the rest.

#include "net/http.h"
#include "spec/version.h"

namespace provision {

inline constexpr const char* usual_osv_url = "https://api.osv.dev";

/// A release of a project on PyPI.
struct OsvQuery {
  std::string package;
  Version version;

  auto operator<=>(const OsvQuery&) const = default;
};

struct Vulnerability {
  std::string package;
  std::string version;
  std::string id;
  /// The other IDs of the same fault.
  Strings aliases;
  /// The nearest later version without it; empty if none is known.
  std::string fixed;
  std::string summary;
};

/// In the order of `queries`, and once for a fault that several databases have. Throws a network
/// error unless every answer is whole.
std::vector<Vulnerability> ask_osv(const std::vector<OsvQuery>& queries, const Url& service,
                                   Http& http);

}  // namespace provision
