#pragma once

#include "spec/key.h"
#include "spec/url.h"
#include "util/files.h"
#include "util/json.h"

namespace provision {

/// A local wheel on its way to being published.
struct Upload {
  std::string package;
  Key key;
  std::string sha256;
  fs::path file;
  std::string version;
  /// The text of its build record, if it has one.
  std::string record;
  /// The manifest has another build that only its GPUs or ABI tell apart.
  bool needs_full_key = false;

  /// "<package>/<key>/<wheel>".
  std::string place() const;
};

struct UploadedFile {
  Url url;
  /// Empty if the service does not state it.
  std::string sha256;
};

/// Who may see a repository that has to be created.
enum class Visibility { owners, everyone };

/// One kind of place to publish to. Every step can be repeated.
class UploadPlace {
 public:
  virtual ~UploadPlace() = default;
  /// Nothing if it is not there.
  virtual std::optional<UploadedFile> find(const Upload& upload) = 0;
  /// False if somebody else has put a file of that name there meanwhile.
  virtual bool put(const Upload& upload) = 0;
  /// Lists the upload where people look: in a README or in release notes.
  virtual void describe(const Upload& upload) = 0;
};

/// `readme` with a row for this wheel in its table of wheels, which is added if absent.
std::string with_table_row(const std::string& readme, const Upload& upload);

/// The file beside a built wheel that records its source, toolchain and flags.
fs::path record_of(const fs::path& wheel);
/// The text of a build's record, with no secret in its variables or its source's address.
std::string record_to_share(Json record);

}  // namespace provision
