#include "project/toml_merge.h"

#include "project/toml_edits.h"
#include "spec/requirement.h"

namespace provision {
namespace {

bool holds_same_values(const Toml& a, const Toml& b) {
  if (a.kind != b.kind || a.text != b.text || a.items.size() != b.items.size()) return false;
  if (!a.is(Toml::Kind::table)) return std::ranges::equal(a.items, b.items, holds_same_values);
  return std::ranges::all_of(
      a.items, [&](const Toml& item) { return holds_same_values(item, b[item.name]); });
}

bool has_item(const Toml& list, const Toml& item) {
  return std::ranges::any_of(list.items,
                             [&](const Toml& other) { return holds_same_values(item, other); });
}

/// What an item of a list is about: a package, a row's name or a pin's key; empty if it is none.
std::string subject_of(const Toml& item) {
  if (item.is(Toml::Kind::table)) return item[item["name"] ? "name" : "key"].text;
  return Requirement::parse(item.text).value_or(Requirement{}).name;
}

/// Whether `list` has a requirement about that subject which both the others lack.
bool has_its_own(const Toml& list, const std::string& subject, const Toml& second,
                 const Toml& third) {
  return !subject.empty() && std::ranges::any_of(list.items, [&](const Toml& item) {
    return subject_of(item) == subject && !has_item(second, item) && !has_item(third, item);
  });
}

/// Whether each item of the array at this path stands by itself. Any other is one value, as a
/// program's arguments are.
bool is_collection(const std::string& path) {
  const Strings keys = words(
      "requires requires-files editable constraints overrides without default-groups allow-pth row "
      "check.skip project.dependencies tool.uv.dev-dependencies");
  return includes(keys, path) || glob_matches("index.*.packages", path) ||
         starts_with_any(path, "groups. wheels. dependency-groups. project.optional-dependencies.");
}

[[noreturn]] void refuse_merge(const std::string& path, const Toml& item = {}) {
  const std::string subject = subject_of(item);
  throw Error(Code::usage, fmt::format("the two sides disagree on {}`{}`",
                                       subject.empty() ? "" : subject + " in ", path));
}

/// They are apart, since an item that goes may hold the place for one that comes.
enum class MergePass { remove, add };

class TomlMerger {
 public:
  TomlMerger(const MergeSides& sides, const std::string& ours, TomlEdits& edits, MergePass pass)
      : sides_(sides), ours_(ours), edits_(edits), pass_(pass) {}

  /// `path` is that of the tables, as in a header, and empty for the roots.
  void merge_tables(const Toml& base, const Toml& ours, const Toml& theirs,
                    const std::string& path) {
    const auto path_of = [&](const Toml& field) {
      return (path.empty() ? "" : path + ".") + toml_key(field.name);
    };
    for (const Toml& own : ours.items) {
      // They have removed it.
      if (!theirs[own.name] && base[own.name]) refuse_merge(path_of(own));
    }
    for (const Toml& other : theirs.items) {
      const Toml& old = base[other.name];
      const Toml& own = ours[other.name];
      if (holds_same_values(other, own) || holds_same_values(other, old)) continue;
      const std::string inner = path_of(other);
      if (!own && !old) {
        add(ours, other, inner);
      } else if (own.is(Toml::Kind::table) && other.is(Toml::Kind::table)) {
        merge_tables(old, own, other, inner);
      } else if (own.is(Toml::Kind::array) && other.is(Toml::Kind::array) && is_collection(inner)) {
        merge_lists(old, own, other, inner);
      } else if (holds_same_values(own, old) && own.is_inline && other.is_inline) {
        edits_.replace(own.begin, own.end, text_of(other));
      } else {
        refuse_merge(inner);
      }
    }
  }

 private:
  std::string text_of(const Toml& theirs) const {
    return sides_.theirs.substr(theirs.begin, theirs.end - theirs.begin);
  }

  /// As `[a]` is by `[a.b]`.
  bool is_only_implied(const Toml& table, const std::string& path) const {
    return edits_.has_header(table) &&
           ours_.compare(table.begin, path.size() + 2, fmt::format("[{}]", path)) != 0 &&
           std::ranges::none_of(table.items, &Toml::is_inline);
  }

  void add(const Toml& table, const Toml& theirs, const std::string& path) {
    if (!theirs.is_inline) {
      edits_.append_block(trim(format_toml(theirs, path)) + "\n");
      return;
    }
    const std::string field = toml_key(theirs.name) + " = " + text_of(theirs);
    if (path == toml_key(theirs.name)) {
      edits_.add_value(table, field + "\n");
    } else if (const std::string outer =
                   path.substr(0, path.size() - toml_key(theirs.name).size() - 1);
               is_only_implied(table, outer)) {
      if (std::exchange(implied_, outer) == outer) return;
      edits_.append_block(fmt::format("[{}]\n{}\n", outer, field));
    } else {
      edits_.add_field(table, field);
    }
  }

  void merge_lists(const Toml& base, const Toml& ours, const Toml& theirs,
                   const std::string& path) {
    std::vector<const Toml*> leaving;
    for (const Toml& item : ours.items) {
      if (has_item(base, item) && !has_item(theirs, item)) leaving.push_back(&item);
    }
    for (const Toml& item : base.items) {
      if (!has_item(theirs, item) && has_its_own(ours, subject_of(item), base, theirs))
        refuse_merge(path, item);
    }
    Strings arriving;
    for (const Toml& item : theirs.items) {
      if (has_item(base, item) || has_item(ours, item)) continue;
      // After the first pass, what we lack may be what they have replaced.
      const bool was_removed =
          pass_ == MergePass::remove && has_its_own(base, subject_of(item), ours, theirs);
      if (was_removed || has_its_own(ours, subject_of(item), base, theirs) ||
          item.is_inline != ours.is_inline)
        refuse_merge(path, item);
      arriving.push_back(item.is_inline ? text_of(item) : format_toml_item(item, path));
    }
    if (!ours.is_inline) {
      const auto is_kept = [&](const Toml& item) {
        return has_item(ours, item) || has_item(theirs, item);
      };
      if (!leaving.empty() || !std::ranges::all_of(base.items, is_kept)) refuse_merge(path);
      for (const std::string& block : arriving) edits_.insert_below(ours, block);
      return;
    }
    if (pass_ == MergePass::remove) edits_.erase_items(leaving);
    if (pass_ == MergePass::add && !arriving.empty()) edits_.insert_items(ours, arriving);
  }

  const MergeSides& sides_;
  const std::string& ours_;
  TomlEdits& edits_;
  MergePass pass_;
  /// The table that has got a header in this pass. Its other fields follow in the next.
  std::string implied_;
};

bool loses_a_comment(const std::string& theirs, const std::string& base,
                     const std::string& merged) {
  return std::ranges::any_of(lines(theirs), [&](const std::string& line) {
    const std::string comment = trim(after(line, "#"));
    return !has(merged, comment) && !has(base, comment);
  });
}

}  // namespace

std::string merge_toml(const MergeSides& sides, const std::string& base, const std::string& name) {
  const Toml old = parse_toml(base, name);
  const Toml theirs = parse_toml(sides.theirs, name);
  TextFile file(sides.ours, name);
  // The last has nothing left to do if every edit has had the effect that was meant.
  bool is_settled = false;
  for (const MergePass pass : {MergePass::remove, MergePass::add, MergePass::add}) {
    TomlEdits edits(file.text());
    TomlMerger merger(sides, file.text(), edits, pass);
    merger.merge_tables(old, parse_toml(file.text(), name), theirs, "");
    is_settled = edits.splices().empty();
    file.apply(edits.splices());
  }
  if (!is_settled) throw Error(Code::usage, "the two sides lay it out differently");
  if (loses_a_comment(sides.theirs, base, file.text()))
    throw Error(Code::usage, "a comment would be lost");
  return file.text();
}

}  // namespace provision
