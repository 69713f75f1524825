#pragma once

#include "util/toml.h"

namespace provision {

/// Reads typed fields out of a TOML file, and collects what is wrong with them so that all of it
/// can be reported at once.
class Fields {
 public:
  explicit Fields(std::string file) : file_(std::move(file)) {}

  void problem(const Toml& where, const std::string& text) {
    problems_.emplace_back(where.line, text);
  }
  void problem(size_t line, const std::string& text) { problems_.emplace_back(line, text); }
  size_t count() const { return problems_.size(); }
  /// Throws a usage error if there is any problem.
  void finish(const std::string& hint);

  /// Notes unknown keys, or that `table` is none. `misplaced` are keys of the top level.
  bool expect_table(const Toml& table, std::string_view what, const Strings& known,
                    const Strings& misplaced = {});
  /// These return the default for an absent value, and for a mistyped one after noting it.
  std::string text(const Toml& value);
  bool flag(const Toml& value, bool fallback);
  /// The string items of a list.
  std::vector<const Toml*> list(const Toml& value);
  Strings texts(const Toml& value);
  std::string sha256(const Toml& value);
  /// Throws if `format` is newer than `supported`.
  void check_format(const Toml& format, int supported);

 private:
  std::string file_;
  std::vector<std::pair<size_t, std::string>> problems_;
};

}  // namespace provision
