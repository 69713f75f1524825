#pragma once

#include <set>

#include "importing/section.h"
#include "project/foreign_lock.h"

namespace provision {

/// Gathers what a reader finds. Each `line` is "FILE:LINE".
class Collector {
 public:
  Collector(fs::path path, const ImportSettings& settings)
      : path_(std::move(path)), settings_(settings) {}

  const fs::path& path() const { return path_; }
  const ImportSettings& settings() const { return settings_; }
  Imported& result() { return result_; }
  Sections& sections() { return sections_; }
  Section& main() { return sections_.main; }
  /// Made on first use.
  Section& section(const std::string& name, const std::string& line);

  std::string line_of(size_t number) const { return fmt::format("{}:{}", path_.string(), number); }
  std::string line_of(const Toml& value) const { return line_of(value.line); }
  /// A path that the file gives, as one from the current folder.
  std::string beside(const std::string& relative) const;

  void skip(const std::string& line, const std::string& what, const std::string& why);
  void note(const std::string& line, const std::string& what, const std::string& change);

  /// Nothing, and a report, unless `value` is a requirement.
  std::optional<Requirement> requirement_in(const Toml& value);
  /// A `url` that is none is a path from the current folder.
  void add(Requirement requirement, const Strings& hashes, const std::string& line,
           Section& section);
  void add_editable(const Editable& editable, const std::string& line);
  void add_constraint(const Requirement& constraint, const std::string& line);
  /// `text` is a version, or conditions as in PEP 440.
  void limit_python(const std::string& text, const std::string& line, Section& section);
  void set_variable(const std::string& name, const std::string& value, const std::string& line,
                    Section& section);

  enum class IndexRole { main, extra };
  void add_index(const std::string& address, IndexRole role, const std::string& line,
                 Section& section);
  void add_link_page(const std::string& address, const std::string& line, Section& section);

  /// A table that says where a package comes from, as both uv and pixi have it.
  struct Source {
    const Toml& table;
    /// That of the index which it names.
    std::string index_url;
    /// What its paths are relative to.
    fs::path folder;
    std::string line;
    /// Where it applies.
    std::string marker;
  };
  void add_from(Requirement requirement, const Source& source, Section& section);

  void use_lock(const fs::path& path, const ForeignLock& lock);
  Imported finish();

 private:
  void add_address(Requirement requirement, const Strings& hashes, const std::string& line,
                   Section& section);
  /// False unless it is a variant's folder on PyTorch's index, or on a mirror of that.
  bool add_pytorch_index(const std::string& address, const std::string& platform,
                         const std::string& line, Section& section);
  void drop_variants_that_lack_torch();
  IndexSpec& index_called(const std::string& name, const std::string& url);
  void claim(const std::string& index_name, const std::string& url, const std::string& package);
  std::string without_login(const Url& url, const std::string& line);

  fs::path path_;
  const ImportSettings& settings_;
  Imported result_;
  Sections sections_;
  std::map<std::string, size_t> index_positions_;
  std::set<std::pair<std::string, std::string>> claims_;
  std::set<std::string> reported_;
  /// The variants that an extra index names, each with its line.
  std::map<Backend, std::string> extra_variants_;
};

/// The Linux platforms on which a marker holds, for some Python.
Strings platforms_of(const std::string& marker);
/// Whether it holds on every Linux, for every Python.
bool always_holds(const std::string& marker);

}  // namespace provision
