#pragma once

#include "util/files.h"
#include "util/text.h"

namespace provision {

struct NewFile {
  enum class Method {
    /// `contents` are written.
    write,
    /// `source` is in the cache, and `stamp` has its rights. The file gets those of a new one.
    install,
    /// `source` keeps its mode and time, and is linked where that works.
    link,
    /// The same, and never a hard link. It may be a symbolic link.
    copy,
    /// A symbolic link to `source`.
    symlink
  };

  /// Absolute.
  std::string target;
  std::string source;
  std::string contents;
  Stamp stamp;
  Method method = Method::write;
};

/// A file made from text. Its time is fixed here, so that a receipt can state it.
NewFile text_file(const fs::path& target, std::string contents, bool executable = false);
NewFile link_file(const fs::path& target, const fs::path& leads_to);

/// Both lists are carried out in order, removals first.
struct Changes {
  Strings removals;
  /// Of two with the same target, the later one counts.
  std::vector<NewFile> additions;
  /// The packages concerned, for `rollback`.
  Strings packages;
};

}  // namespace provision
