#pragma once

#include <string>

namespace provision {

/// One of a manifest's lists of requirements.
struct Scope {
  enum class Kind { whole, group, row };

  Kind kind = Kind::whole;
  /// The group's name, or the declared row's.
  std::string name;

  bool is_whole() const { return kind == Kind::whole; }
  /// "group dev"; empty for the whole manifest.
  std::string describe() const {
    return is_whole() ? "" : (kind == Kind::group ? "group " : "row ") + name;
  }

  auto operator<=>(const Scope&) const = default;
};

}  // namespace provision
