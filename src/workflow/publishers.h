#pragma once

#include <memory>

#include "workflow/session.h"

namespace provision {

/// A local wheel on its way to being published.
struct Upload {
  Pin pin;
  fs::path file;
  std::string version;
  /// The text of its build record, if it has one.
  std::string record;
  /// The manifest has another build that only its GPUs or ABI tell apart.
  bool needs_full_key = false;

  /// "<package>/<key>/<wheel>".
  std::string place() const;
};

/// One kind of place to publish to. Every step can be repeated.
class Publisher {
 public:
  virtual ~Publisher() = default;

  /// Where the upload is, and its SHA256 if the service states it. Nothing if it is not there.
  virtual std::optional<std::pair<Url, std::string>> find(const Upload& upload) = 0;
  virtual void put(const Upload& upload) = 0;
  /// Lists the upload where people look: in a README or in release notes.
  virtual void describe(const Upload& upload, const Url& url) = 0;
};

/// For `hf://…`, `github://…` or a folder. Throws at once if a token or a tool is missing.
std::unique_ptr<Publisher> publisher_for(const std::string& target, Session& session);

/// `readme` with a row for this wheel in its table of wheels, which is added if absent.
std::string with_table_row(const std::string& readme, const Upload& upload,
                           const std::string& link);

}  // namespace provision
