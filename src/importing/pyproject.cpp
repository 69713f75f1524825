#include "project/pyproject.h"
#include "importing/readers.h"
#include "util/text_file.h"

namespace provision {
namespace {

/// A project of the workspace.
struct Member {
  fs::path folder;
  Toml root;

  const Toml& sources() const { return root["tool"]["uv"]["sources"]; }
  std::string line_of(const Toml& value) const {
    return fmt::format("{}:{}", (folder / "pyproject.toml").lexically_normal().string(),
                       value.line);
  }
};

/// The standard tables, and uv's.
class PyprojectReader {
 public:
  PyprojectReader(const Toml& root, Collector& collector)
      : root_(root), project_(root["project"]), uv_(root["tool"]["uv"]), collector_(collector) {
    for (const Toml& entry : uv_["sources"].items)
      sources_.emplace(normalize_name(entry.name), &entry);
  }

  void read() {
    find_members();
    read_indexes();
    read_list(project_["dependencies"], collector_.main(), "");
    for (const Toml* lists : {&project_["optional-dependencies"], &root_["dependency-groups"]}) {
      for (const Toml& list : lists->items) {
        const std::string line = collector_.line_of(list);
        if (find_named(collector_.sections().named, normalize_name(list.name)) != nullptr)
          collector_.note(line, list.name, "it is joined with the extra of that name");
        read_list(list, collector_.section(list.name, line), list.name);
      }
    }
    read_python();
    read_project_itself();
    for (const Toml& setting : uv_.items) read_setting(setting);
    read_unnamed_sources();
    read_default_groups();
    if (const std::string file = collector_.beside("uv.toml");
        is_file(file) && collector_.path().extension() == ".toml")
      collector_.skip(file + ":1", "its settings", "copy them under [tool.uv], and import again");
    for (const char* tool : {"poetry", "pdm"}) {
      if (const Toml& table = root_["tool"][tool]) {
        collector_.skip(collector_.line_of(table), fmt::format("tool.{}", tool),
                        "its own tables are not read; export a requirements.txt, and import that");
      }
    }
  }

 private:
  /// `origin` is the extra or group that the list belongs to, which sources can be limited to.
  void read_list(const Toml& list, Section& section, const std::string& origin) {
    if (open_lists_.empty()) included_.clear();
    if (includes(open_lists_, &list) || !included_.emplace(&list, marker_).second) return;
    if (list && !list.is(Toml::Kind::array)) {
      collector_.skip(collector_.line_of(list), list.name, "it must be a list of requirements");
      return;
    }
    open_lists_.push_back(&list);
    require_within_limits(list);
    for (const Toml& item : list.items) {
      if (const Toml& group = item["include-group"]) {
        include(root_["dependency-groups"], group.text, item, section);
      } else if (const auto requirement = collector_.requirement_in(item)) {
        read_requirement(*requirement, item, section, normalize_name(origin));
      }
    }
    open_lists_.pop_back();
  }

  void require_within_limits(const Toml& list) {
    constexpr size_t most_levels = 100;
    constexpr size_t most_items = 200'000;
    constexpr size_t bytes_of_an_item = 256;
    for (const Toml& item : list.items)
      items_read_ += 1 + (item.text.size() + marker_.size()) / bytes_of_an_item;
    if (open_lists_.size() <= most_levels && items_read_ <= most_items) return;
    throw Error(
        Code::usage,
        fmt::format("{}: extras and groups that include each other are past the limit of {} "
                    "levels, or {} requirements in all",
                    collector_.line_of(list), most_levels, most_items),
        "have them include fewer others");
  }

  void include(const Toml& lists, const std::string& name, const Toml& item, Section& section) {
    const std::string normalized = normalize_name(name);
    if (const Toml& list = entry_named(lists, normalized)) {
      read_list(list, section, name);
    } else {
      collector_.skip(collector_.line_of(item), name, "the project has no such extra or group");
    }
  }

  void read_requirement(Requirement requirement, const Toml& item, Section& section,
                        const std::string& origin) {
    requirement.marker = both_markers(marker_, requirement.marker);
    if (requirement.name != normalize_name(project_["name"].text)) {
      const auto sources = sources_.find(requirement.name);
      add_with_sources(requirement, sources == sources_.end() ? root_[""] : *sources->second,
                       {collector_.path().parent_path()}, collector_.line_of(item), section,
                       origin);
      return;
    }
    const std::string outer = std::exchange(marker_, requirement.marker);
    for (const std::string& extra : requirement.extras)
      include(project_["optional-dependencies"], extra, item, section);
    marker_ = outer;
  }

  /// Where a source applies; nothing if that is on no Linux, or only in other extras or groups.
  static std::optional<std::string> marker_within(const Toml& source, const Section& section,
                                                  const std::string& origin) {
    const std::string only_in = normalize_name(source["extra"].text + source["group"].text);
    if (!only_in.empty() && only_in != origin && only_in != section.name) return std::nullopt;
    const std::string& marker = source["marker"].text;
    if (!has(marker, "extra"))
      return platforms_of(marker).empty() ? std::nullopt : std::optional(marker);
    const bool holds =
        evaluate_marker(marker, marker_values({3, 12}, "x86_64"), origin).value_or(false);
    return holds ? std::optional<std::string>("") : std::nullopt;
  }

  /// A source also steers a package that only an override, or the build backend, names.
  void read_unnamed_sources() {
    const bool is_dynamic = includes(project_["dynamic"].strings(), "dependencies");
    for (const auto& [name, sources] : sources_) {
      const bool is_overridden = find_named(collector_.result().overrides, name) != nullptr;
      if (named_.contains(name) || (!is_dynamic && !is_overridden)) continue;
      const std::string line = collector_.line_of(*sources);
      collector_.note(line, name, "it is required, so that its source holds");
      add_with_sources({name}, *sources, {collector_.path().parent_path()}, line, collector_.main(),
                       "");
    }
  }

  /// `owner` has the `sources`.
  void add_with_sources(const Requirement& requirement, const Toml& sources, const Member& owner,
                        const std::string& line, Section& section, const std::string& origin) {
    named_.insert(requirement.name);
    bool is_covered = false;
    for (const Toml& source :
         sources.is(Toml::Kind::array) ? sources.items : std::vector{sources}) {
      const auto marker = marker_within(source, section, origin);
      if (!source || !marker) continue;
      is_covered = is_covered || always_holds(*marker);
      if (source["workspace"].is_true()) {
        add_member(requirement, line, section);
      } else {
        collector_.add_from(
            requirement,
            {source, index_url(source, owner), owner.folder, owner.line_of(source), *marker},
            section);
      }
    }
    if (!is_covered) collector_.add(requirement, {}, line, section);
  }

  std::string index_url(const Toml& source, const Member& owner) {
    if (!source["index"]) return "";
    for (const Toml* uv : {&owner.root["tool"]["uv"], &uv_}) {
      for (const Toml& index : (*uv)["index"].items) {
        if (index["name"].text != source["index"].text) continue;
        if (index["format"].text != "flat") return index["url"].text;
        add_link_page(index["url"]);
        return "";
      }
    }
    collector_.skip(owner.line_of(source), fmt::format("the index `{}`", source["index"].text),
                    "no [[tool.uv.index]] has that name");
    return "";
  }

  void find_members() {
    const Strings excluded = uv_["workspace"]["exclude"].strings();
    for (const std::string& pattern : uv_["workspace"]["members"].strings()) {
      for (const fs::path& relative : folders_matching(pattern)) {
        const fs::path file = fs::path(collector_.beside(relative)) / "pyproject.toml";
        const auto excludes = [&](const std::string& glob) { return glob_matches(glob, relative); };
        if (!is_file(file) || std::ranges::any_of(excluded, excludes)) continue;
        Toml root = parse_toml(decode_text(read_file(file, Manifest::most_bytes), file.string()),
                               file.string());
        const std::string name = normalize_name(root["project"]["name"].text);
        members_[name] = {file.parent_path(), std::move(root)};
      }
    }
  }

  std::vector<fs::path> folders_matching(const std::string& pattern) const {
    std::vector<fs::path> found{""};
    for (const std::string& part : words(pattern, "/")) {
      std::vector<fs::path> deeper;
      for (const fs::path& folder : found) {
        if (part == "." || part == "..") deeper.push_back(folder / part);
        for (const std::string& name : list_folder(collector_.beside(folder / "."))) {
          if (glob_matches(part, name)) deeper.push_back(folder / name);
        }
      }
      found = std::move(deeper);
    }
    return found;
  }

  /// Its metadata brings its dependencies, but not where they come from.
  void add_member(const Requirement& requirement, const std::string& line, Section& section) {
    const auto found = members_.find(requirement.name);
    if (found == members_.end()) {
      collector_.skip(line, requirement.name,
                      "the workspace has no such member; `provision add -e PATH` adds it");
      return;
    }
    const Member& member = found->second;
    if (!section.name.empty())
      collector_.note(line, requirement.name, "an editable project is in every row");
    collector_.result().supplied.push_back(requirement.name);
    collector_.add_editable({member.folder, requirement.extras}, line);
    if (!read_members_.insert(requirement.name).second) return;
    for (const Toml& item : member.root["project"]["dependencies"].items) {
      const Requirement need = Requirement::parse(item.text).value_or(Requirement{});
      if (const Toml& own = entry_named(member.sources(), need.name)) {
        add_with_sources(need, own, member, member.line_of(item), collector_.main(), "");
      } else if (sources_.contains(need.name) &&
                 need.name != normalize_name(project_["name"].text)) {
        add_with_sources(need, *sources_.at(need.name), {collector_.path().parent_path()},
                         member.line_of(item), collector_.main(), "");
      }
    }
  }

  void add_link_page(const Toml& address) {
    collector_.add_link_page(
        looks_like_url(address.text) ? address.text : collector_.beside(address.text),
        collector_.line_of(address), collector_.main());
  }

  void read_indexes() {
    for (const Toml& index : uv_["index"].items) {
      if (index["explicit"].is_true()) continue;
      if (index["format"].text == "flat") {
        add_link_page(index["url"]);
        continue;
      }
      collector_.add_index(
          index["url"].text,
          index["default"].is_true() ? Collector::IndexRole::main : Collector::IndexRole::extra,
          collector_.line_of(index), collector_.main());
    }
  }

  void read_python() {
    if (const Toml& range = project_["requires-python"])
      collector_.limit_python(range.text, collector_.line_of(range), collector_.main());
  }

  /// uv installs the project too, if it says how it is built. pixi does so only when told.
  void read_project_itself() {
    const Strings dynamic = project_["dynamic"].strings();
    const bool is_package =
        uv_["package"] ? uv_["package"].is_true() : root_["build-system"] && !root_["tool"]["pixi"];
    if (is_package || includes(dynamic, "dependencies"))
      collector_.add_editable({collector_.beside(".")}, collector_.line_of(project_));
    if (includes(dynamic, "optional-dependencies")) {
      collector_.skip(collector_.line_of(project_["dynamic"]), "the dynamic extras",
                      "choose those that you want with `provision add -e '.[EXTRA]'`");
    }
  }

  void read_overrides(const Toml& list) {
    for (const Toml& item : list.items) {
      auto override = collector_.requirement_in(item);
      if (!override) continue;
      collector_.result().overrides.push_back(*override);
      if (sources_.contains(override->name) && !(*sources_.at(override->name))["index"] &&
          !sources_.at(override->name)->is(Toml::Kind::array)) {
        collector_.skip(collector_.line_of(item), "the source of " + override->name,
                        "give its address in `overrides`");
      }
    }
  }

  void read_conflicts(const Toml& sets) {
    for (const Toml& set : sets.items) {
      Strings names;
      for (const Toml& item : set.items)
        names.push_back(normalize_name(item["extra"].text + item["group"].text));
      for (Section& section : collector_.sections().named) {
        if (!includes(names, section.name)) continue;
        append(section.rivals, names);
        std::erase(section.rivals, section.name);
      }
    }
  }

  void read_setting(const Toml& setting) {
    const std::string& name = setting.name;
    const std::string line = collector_.line_of(setting);
    if (name == "dev-dependencies") {
      read_list(setting, collector_.section("dev", line), "dev");
    } else if (name == "override-dependencies") {
      read_overrides(setting);
    } else if (name == "constraint-dependencies") {
      for (const Toml& item : setting.items) {
        if (const auto constraint = collector_.requirement_in(item))
          collector_.add_constraint(*constraint, collector_.line_of(item));
      }
    } else if (name == "exclude-dependencies") {
      for (const Toml& item : setting.items) {
        if (const auto package = collector_.requirement_in(item))
          collector_.result().without.push_back(package->name);
      }
    } else if (name == "conflicts") {
      read_conflicts(setting);
    } else if (name == "find-links") {
      for (const Toml& item : setting.items) add_link_page(item);
    } else if (name == "index-url" || name == "extra-index-url") {
      const auto role =
          name == "index-url" ? Collector::IndexRole::main : Collector::IndexRole::extra;
      for (const std::string& url : setting.strings())
        collector_.add_index(url, role, line, collector_.main());
    } else if (name == "exclude-newer") {
      if (is_cutoff(setting)) collector_.result().exclude_newer = setting.text;
    } else if (name == "exclude-newer-package") {
      read_exceptions(setting);
    } else if (!includes(Strings{"sources", "index", "workspace", "package", "default-groups"},
                         name)) {
      collector_.skip(line, "tool.uv." + name, "it has no counterpart");
    }
  }

  void read_exceptions(const Toml& table) {
    for (const Toml& item : table.items) {
      if (item.is(Toml::Kind::boolean) && !item.is_true()) {
        collector_.result().exclude_newer_fields.push_back(toml_key(item.name) + " = false");
      } else if (is_cutoff(item)) {
        collector_.result().exclude_newer_fields.push_back(toml_key(item.name) + " = " +
                                                           toml_string(item.text));
      }
    }
  }

  bool is_cutoff(const Toml& value) {
    if (Cutoff::parse(value.text)) return true;
    collector_.skip(collector_.line_of(value), value.name,
                    fmt::format("write it in the manifest like {}", Cutoff::examples));
    return false;
  }

  /// Those that have become rows are left out later.
  void read_default_groups() {
    if (root_["tool"]["pixi"]) return;
    const Toml& stated = uv_["default-groups"];
    Strings names = stated ? stated.strings() : Strings{"dev"};
    if (stated.text == "all") names = each_of(root_["dependency-groups"].items, &Toml::name);
    for (const std::string& name : each_of(names, normalize_name)) {
      if (entry_named(root_["dependency-groups"], name) ||
          (name == "dev" && uv_["dev-dependencies"]))
        collector_.result().default_groups.push_back(name);
    }
  }

  const Toml& root_;
  const Toml& project_;
  const Toml& uv_;
  Collector& collector_;
  std::map<std::string, const Toml*> sources_;
  std::map<std::string, Member> members_;
  std::set<std::string> read_members_;
  std::set<std::string> named_;
  /// The lists that are being read, which may name each other, and the marker under which.
  std::vector<const Toml*> open_lists_;
  std::string marker_;
  /// Those that the outermost has included, each of which counts once.
  std::set<std::pair<const Toml*, std::string>> included_;
  size_t items_read_ = 0;
};

}  // namespace

void read_pyproject(const Toml& root, Collector& collector) {
  PyprojectReader(root, collector).read();
  if (root["tool"]["pixi"]) read_pixi(root["tool"]["pixi"], collector);
}

}  // namespace provision
