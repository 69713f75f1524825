// The part of Project that joins the manifest's lists with those of its own pyproject.toml.

#include "project/project.h"
#include "util/hash.h"

namespace provision {
namespace {

std::string describe_lists(const Groups& lists) {
  std::string text;
  for (const auto& [name, list] : lists)
    text += fmt::format("{}\n{}\n", name, describe_requirements(list));
  return text;
}

Error no_such_group(const std::string& group, const Strings& known, const Project& project) {
  const Manifest& manifest = project.manifest;
  if (find_named(manifest.rows, group) != nullptr)
    return {Code::usage, fmt::format("`{}` is a row of {}, and not a group", group, manifest.name),
            fmt::format("give --row {}", group)};
  if (const auto& own = project.own; own && own->unusable_groups.contains(group))
    return {Code::usage,
            fmt::format("the group {} cannot be used: {}", group, own->unusable_groups.at(group)),
            fmt::format("correct that, or list what you want of it under [groups] in {}",
                        manifest.name)};
  if (const auto& own = project.own; own && own->extras.contains(group))
    return {Code::usage, fmt::format("`{}` is an extra of {}, and not a group", group, own->file),
            fmt::format("write {} = [\"{}[{}]\"] under [groups] in {}", toml_key(group), own->name,
                        group, manifest.name)};
  return {Code::usage,
          fmt::format("{} has no group `{}`{}", manifest.name, group, did_you_mean(group, known)),
          known.empty() ? fmt::format("start it with `provision add --group {} NAME`", group)
                        : fmt::format("the groups are {}", join(known, ", "))};
}

/// Empty if only its setup.py could tell.
std::string stated_name_of(const Editable& editable, const Location& location) {
  const fs::path file = location.local_path(editable.path) / "pyproject.toml";
  return Pyproject::parse(read_if_present(file).value_or(""), file).name;
}

}  // namespace

std::string describe_requirements(const Requirements& requirements) {
  Strings texts;
  for (const Requirement& requirement : requirements)
    texts.push_back(redact_urls(requirement.str()));
  sort_unique(texts);
  return join(texts, "\n");
}

std::string editable_called(const std::string& package, const Manifest& manifest,
                            const Location& location) {
  Strings nameless;
  for (const Editable& editable : manifest.editables) {
    const std::string name = stated_name_of(editable, location);
    if (name.empty()) {
      nameless.push_back(editable.path);
    } else if (name == package) {
      return editable.path;
    }
  }
  // Only its setup.py has told the name, to the lock.
  const FileContents lock =
      nameless.empty() ? std::nullopt : read_contents(location.lock_path(), Lock::most_bytes);
  if (!lock) return "";
  for (const LockedRow& row : Lock::parse(*lock, location.lock_name()).rows) {
    const LockedPackage* locked = find_named(row.packages, package);
    if (locked != nullptr && includes(nameless, locked->origin.path()))
      return locked->origin.path();
  }
  return "";
}

Requirements Project::expanded(const Requirements& list) const {
  if (!own) return list;
  Requirements result = own->expanded(list);
  const Requirement* itself = find_named(result, own->name);
  if (itself == nullptr || is_own_installed()) return result;
  // The index must not be asked for a package of the project's name.
  throw Error(Code::usage,
              fmt::format("`{}` names an extra that {} does not state", itself->str(), own->file),
              fmt::format("its extras are: {}",
                          join(each_of(std::views::keys(own->extras), std::identity()), ", ")));
}

bool Project::is_own_installed() const {
  const fs::path folder = fs::path(OwnFile::of(manifest).path).parent_path() / ".";
  return std::ranges::any_of(manifest.editables, [&](const Editable& editable) {
    return editable.path == Editable::parse(folder.string()).path;
  });
}

Requirements Project::own_requirements() const {
  if (!own) return {};
  Requirements list = own->dependencies;
  if (const Editable* editable = OwnFile::of(manifest).editable; editable != nullptr)
    list.push_back({own->name, editable->extras});
  // An address such as `{root:uri}/lib` is for the build backend to fill in.
  return those(expanded(list), [&](const Requirement& each) {
    return each.name != own->name &&
           (each.url.empty() || looks_like_url(each.url) || !is_own_installed());
  });
}

Groups Project::own_groups() const {
  Groups lists = own ? own->groups : Groups{};
  std::erase_if(lists, [&](const auto& list) {
    return manifest.groups.contains(list.first) || find_named(manifest.rows, list.first) != nullptr;
  });
  return lists;
}

std::string Project::own_digest() const {
  if (!own) return "";
  std::string of_groups = describe_lists(own_groups());
  for (const auto& [name, folder] : own->placed) {
    if (unimported_source({name})) of_groups += fmt::format("source of {}\n", name);
  }
  // An editable project's digest has the rest.
  if (OwnFile::of(manifest).editable != nullptr)
    return of_groups.empty() ? "" : sha256_of(of_groups);
  return sha256_of(fmt::format("{}\n{}\nextras\n{}groups\n{}", own->requires_python,
                               describe_requirements(own->dependencies),
                               describe_lists(own->extras), of_groups));
}

bool Project::awaits_pin(const Requirement& requirement) const {
  const std::string& name = requirement.name;
  const Requirement* replaced = find_named(manifest.overrides, name);
  return requirement.url.empty() && needs_pin && needs_pin(name) &&
         find_named(manifest.pins, name) == nullptr && manifest.index_of(name).empty() &&
         (replaced == nullptr || replaced->url.empty());
}

std::optional<Error> Project::unimported_source(const Requirement& requirement) const {
  const std::string& name = requirement.name;
  if (!own || !own->placed.contains(name) || !requirement.url.empty()) return std::nullopt;
  Requirements stated = manifest.requirements;
  append(stated, manifest.overrides);
  for (const DeclaredRow& row : manifest.rows) append(stated, row.requirements);
  const std::string& folder = own->placed.at(name);
  const auto is_it = [&](const Editable& editable) {
    const fs::path path = fs::path(OwnFile::of(manifest).path).parent_path() / folder;
    return (!folder.empty() && editable.path == Editable::parse(path.string()).path) ||
           stated_name_of(editable, location) == name;
  };
  if (find_named(stated, name) != nullptr || find_named(manifest.pins, name) != nullptr ||
      includes(manifest.without, name) || std::ranges::any_of(manifest.editables, is_it))
    return std::nullopt;
  return Error(
      Code::usage,
      fmt::format("{} has a source in {}, and {} does not know it", name, own->file, manifest.name),
      fmt::format("run `provision import {}`; to take it from the index, list it in `requires`",
                  shell_quote(own->file)));
}

Groups Project::written_groups() const {
  Groups lists = own_groups();
  lists.insert(manifest.groups.begin(), manifest.groups.end());
  for (auto& [name, list] : lists) list = expanded(list);
  for (const Pin& pin : manifest.pins) {
    if (!pin.group.empty() && find_named(lists[pin.group], pin.name) == nullptr)
      lists[pin.group].push_back({pin.name});
  }
  return lists;
}

Groups Project::groups() const {
  Groups lists = written_groups();
  for (auto& [name, list] : lists) {
    const Requirements manifests_own = manifest.requirements_in({Scope::Kind::group, name});
    std::erase_if(list, [&](const Requirement& each) {
      return find_named(manifests_own, each.name) == nullptr &&
             (awaits_pin(each) || unimported_source(each));
    });
  }
  return lists;
}

Strings Project::group_names() const {
  const Groups lists = written_groups();
  Strings names = each_of(std::views::keys(lists), std::identity());
  if (!lacks_own()) return names;
  append(names, manifest.default_groups);
  for (const LockedRow& row : lock.rows) {
    for (const LockedPackage& package : row.packages) append(names, package.groups);
  }
  sort_unique(names);
  return names;
}

void Project::require_groups(const Strings& names) const {
  const Strings known = group_names();
  for (const std::string& group : names) {
    if (!includes(known, group)) throw no_such_group(group, known, *this);
  }
}

void Project::require_whole(const Strings& names) const {
  const MarkerValues on_linux = marker_values({3, 12}, "x86_64");
  const Groups locked = groups();
  for (const auto& [group, list] : written_groups()) {
    for (const Requirement& each : includes(names, group) ? list : Requirements{}) {
      if (find_named(locked.at(group), each.name) != nullptr || !each.applies(on_linux) ||
          includes(manifest.without, each.name))
        continue;
      if (const auto error = unimported_source(each)) throw Error(*error);
      throw Conflict(
          fmt::format("the group {} has {}, and the index has no wheel of it", group, each.name),
          fmt::format("pin one with `provision add --prebuilt {0} --group {1}`, or write without = "
                      "[\"{0}\"] in {2}",
                      each.name, group, manifest.name));
    }
  }
}

GroupChoice Project::exactly(const Strings& names) const {
  const Strings known = group_names();
  return {.with = those(names, [&](const std::string& name) { return includes(known, name); }),
          .takes_defaults = false};
}

Strings Project::choose_groups(const GroupChoice& choice, const Strings& installed) {
  const Strings known = group_names();
  const bool are_all_default =
      manifest.default_groups == Strings{"all"} && (lacks_own() || !includes(known, "all"));
  const Strings defaults =
      those(are_all_default ? known : manifest.default_groups,
            [&](const std::string& name) { return !are_all_default || name != "all"; });
  require_groups(choice.with);
  require_groups(
      those(choice.without, [&](const std::string& name) { return !includes(installed, name); }));

  Strings names = those(installed, [&](const std::string& name) {
    return includes(known, name) && !includes(defaults, name);
  });
  if (choice.takes_defaults) {
    try {
      require_groups(defaults);
    } catch (const Error& error) {
      throw error.within("`default-groups`");
    }
    append(names, defaults);
  }
  append(names, choice.takes_all ? known : choice.with);
  std::erase_if(names, [&](const std::string& name) { return includes(choice.without, name); });
  sort_unique(names);
  require_whole(names);
  const Groups of_pyproject = own_groups();
  for (const std::string& name : names)
    needs_own_groups = needs_own_groups || of_pyproject.contains(name);
  return names;
}

}  // namespace provision
