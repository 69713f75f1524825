#pragma once

#include <functional>

#include "util/text_file.h"
#include "util/toml.h"

namespace provision {

/// Collects changes to the text of a TOML file, in the style that is already there. All positions
/// are those of one parse, so any number of changes costs one pass.
class TomlEdits {
 public:
  /// `text` must outlive this object.
  explicit TomlEdits(std::string_view text) : text_(text) {}

  void insert(size_t at, std::string text);
  void replace(size_t begin, size_t end, std::string text);
  /// Inserts lines below the last one that `value` reaches.
  void insert_below(const Toml& value, const std::string& lines);
  /// Adds a table at the end, after a blank line.
  void append_block(const std::string& block);
  /// `items` are written as TOML.
  void append_items(const Toml& array, const Strings& items);
  /// The same, except that strings which are in order stay so.
  void insert_items(const Toml& array, const Strings& items);
  /// How a list that is new, or stands on one line, is written. Another keeps its form.
  enum class Layout { compact, one_a_line };
  /// After the last top-level value, or else above the first table.
  void add_value(const Toml& root, const std::string& line);
  /// Adds strings to a list. One that does not exist is made at the top level.
  void add_to_list(const Toml& table, const std::string& key, const Strings& values,
                   Layout layout = Layout::compact);
  /// Adds `field`, such as `a = 1`, after the last of a table that is not the root.
  void add_field(const Toml& table, const std::string& field);
  /// The same for top-level tables that need not exist.
  void add_fields(const Toml& root, const std::string& table, const Strings& fields);
  /// Erases the strings of a list that `goes` says so of. A list may be one bare string.
  void erase_from_list(const Toml& list, const std::function<bool(const std::string&)>& goes);
  /// Puts `field`, such as `a = 1`, in the place of the field that has one of these `names`, or
  /// else after the table's first.
  void set_field(const Toml& table, const Strings& names, const std::string& field);

  /// Erases items of one array or inline table, given in order, with their commas.
  void erase_items(const std::vector<const Toml*>& items);
  /// Erases the lines of a field.
  void erase_field(const Toml& field);
  /// Erases a table that has a header, with the blank line above it.
  void erase_block(const Toml& table);

  bool has_header(const Toml& table) const { return !table.is_inline && text_[table.begin] == '['; }
  const std::vector<TextFile::Splice>& splices() const { return splices_; }

 private:
  size_t line_start(size_t at) const;
  /// Just past the line break.
  size_t line_end(size_t at) const;
  void insert_before(const Toml& item, const std::string& text);
  /// The comma that follows on a later line, past comments and what is erased; npos if none does.
  size_t comma_below(size_t at) const;
  /// At the start of a line, or at the end of the text.
  void insert_lines(size_t at, const std::string& lines);

  std::string_view text_;
  std::vector<TextFile::Splice> splices_;
  /// Whether lines have been added at the end.
  bool extended_ = false;
};

/// A list of strings as TOML.
std::string list_text(const Strings& values, TomlEdits::Layout layout);

}  // namespace provision
