#include "binary/package_code.h"

#include "spec/libraries.h"
#include "spec/packages.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

bool is_source(std::string_view path) {
  return path.ends_with(".py");
}

bool is_package_file(std::string_view path) {
  return after_last(path, '/').starts_with("__init__.");
}

/// "a.b" for "a.b.c", and nothing for "a".
std::string parent_module(const std::string& module) {
  return has(module, ".") ? module.substr(0, module.rfind('.')) : "";
}

bool names_file(const std::string& literal, const std::string& file) {
  const std::string stem = before(file, ".");
  const std::string last = after_last(literal, '/');
  return last == file || last == stem || last == stem + ".so" || literal.ends_with("." + stem);
}

bool any_names_file(const Strings& literals, const std::string& file) {
  return std::ranges::any_of(literals,
                             [&](const std::string& literal) { return names_file(literal, file); });
}

/// False for a library that is only named like a module, and for one of several builds.
bool is_sole_module(const Binaries& binaries, const std::string& path) {
  const auto found = std::ranges::find(binaries.libraries, path, &Library::path);
  if (found == binaries.libraries.end()) return true;
  const auto is_other_build = [&](const Library& other) {
    return other.variant_group() == found->variant_group() &&
           module_name_of(other.path) != module_name_of(path);
  };
  return (found->elf.python_module || !found->problem.empty()) &&
         std::ranges::none_of(binaries.libraries, is_other_build);
}

}  // namespace

Strings top_level_modules(const FileEntries& files) {
  std::set<std::string> packages;
  Strings modules;
  for (const FileEntry& file : files) {
    const bool package = is_package_file(file.path);
    const bool tagged = has(file.path, ".cpython-") || has(file.path, ".abi3.");
    const bool nested = has(Placement::of(file.path).path, "/");
    if (!package && (nested || !(tagged || is_source(file.path)))) continue;
    const std::string module = module_name_of(file.path);
    if (module.empty() || is_namespace_marker(file.path) || is_stray_module(before(module, ".")))
      continue;
    if (package) packages.insert(module);
    modules.push_back(module);
  }
  // A folder with no `__init__` is a namespace, and the packages in it are the top level.
  std::erase_if(modules, [&](const std::string& module) {
    for (std::string above = parent_module(module); !above.empty(); above = parent_module(above)) {
      if (packages.contains(above)) return true;
    }
    return false;
  });
  sort_unique(modules);
  return modules;
}

Strings principal_modules(const std::string& package, const FileEntries& files) {
  Strings modules = top_level_modules(files);
  std::erase_if(modules, [](const std::string& module) { return module.starts_with('_'); });
  const Strings likely = likely_modules(package);
  const auto namesake = std::ranges::find_if(
      modules, [&](const std::string& module) { return includes(likely, lower(module)); });
  return namesake == modules.end() ? modules : Strings{*namesake};
}

const std::map<std::string, std::string>& PackageCode::modules() {
  if (modules_) return *modules_;
  // As Python prefers them. A module for another Python is what an import would have wanted.
  const auto preference = [&](const std::string& path) {
    if (is_source(path)) return 1;
    return host_.can_import(after_last(path, '/')) ? 0 : 2;
  };
  modules_.emplace();
  for (const FileEntry& file : *package_.files) {
    const std::string module = module_name_of(file.path);
    if (module.empty()) continue;
    std::string& chosen = modules_->try_emplace(module, file.path).first->second;
    if (preference(file.path) < preference(chosen)) chosen = file.path;
  }
  return *modules_;
}

const PythonCode& PackageCode::code_of(const std::string& path) {
  const auto [entry, fresh] = parsed_.try_emplace(path);
  if (fresh && is_source(path))
    entry->second = PythonCode::parse(read_if_present(package_.root / path).value_or(""));
  return entry->second;
}

Strings PackageCode::targets_of(const PythonCode::Import& import, const std::string& path) {
  std::string module = import.module;
  if (module.starts_with('.')) {
    const size_t dots = std::min(module.find_first_not_of('.'), module.size());
    std::string base = module_name_of(path);
    for (size_t up = is_package_file(path) ? 1 : 0; up < dots; ++up) base = parent_module(base);
    module = dots == module.size() ? base : fmt::format("{}.{}", base, module.substr(dots));
  }
  Strings names;
  for (std::string name = module; !name.empty(); name = parent_module(name)) names.push_back(name);
  for (const std::string& name : import.names) names.push_back(fmt::format("{}.{}", module, name));
  Strings targets;
  for (const std::string& name : names) {
    if (const auto found = modules().find(name); found != modules().end())
      targets.push_back(found->second);
  }
  return targets;
}

const PackageCode::Reach& PackageCode::reach() {
  if (reach_) return *reach_;
  Reach reach;
  std::vector<std::pair<std::string, When>> pending;
  const Strings principal = principal_modules(package_.name, *package_.files);
  for (const std::string& module : top_level_modules(*package_.files)) {
    // Nothing uses the package without its compiled top-level modules, but for a stray private one.
    const std::string& path = modules().at(module);
    const auto is_stray = [&] {
      return module.starts_with('_') && !principal.empty() &&
             std::ranges::none_of(std::array{"import ", "from ", "\"", "'"},
                                  [&](const char* start) { return mentions(start + module); });
    };
    if (is_source(path) ? includes(principal, module)
                        : is_sole_module(package_.binaries, path) && !is_stray())
      pending.emplace_back(path, When::always);
  }
  std::set<std::pair<std::string, When>> seen;
  while (!pending.empty()) {
    const auto [path, when] = pending.back();
    pending.pop_back();
    if (!seen.emplace(path, when).second) continue;
    if (when == When::always) reach.always.insert(path);
    if (when == When::tried) reach.tried.insert(path);
    const PythonCode& code = code_of(path);
    for (const PythonCode::Load& load : code.loads)
      reach.loads.push_back({load.literals, std::max(when, load.when)});
    for (const PythonCode::Import& import : code.imports) {
      if (import.when == When::later) continue;
      for (const std::string& target : targets_of(import, path))
        pending.emplace_back(target, std::max(when, import.when));
    }
  }
  return reach_.emplace(std::move(reach));
}

const Strings& PackageCode::files_with(const std::string& text) {
  const auto [entry, fresh] = holders_.try_emplace(text);
  if (!fresh) return entry->second;
  for (const FileEntry& file : *package_.files) {
    if (is_source(file.path) && has(read_if_present(package_.root / file.path).value_or(""), text))
      entry->second.push_back(file.path);
  }
  return entry->second;
}

bool PackageCode::is_named(const Library& library) {
  const std::string file = library.file_name();
  for (const std::string& path : files_with(before(file, "."))) {
    const PythonCode& code = code_of(path);
    if (any_names_file(code.literals, file)) return true;
    for (const PythonCode::Import& import : code.imports) {
      if (includes(targets_of(import, path), library.path)) return true;
    }
  }
  return false;
}

Usage PackageCode::usage_of(const Library& library) {
  const Reach& reached = reach();
  const auto loads_it = [&](const PythonCode::Load& load) {
    return load.when == When::always && any_names_file(load.literals, library.file_name());
  };
  // A name alone does not tell two files in different folders apart.
  const bool unique = std::ranges::count(package_.binaries.libraries, library.file_name(),
                                         &Library::file_name) == 1;
  if (reached.always.contains(library.path) ||
      (unique && std::ranges::any_of(reached.loads, loads_it)))
    return Usage::on_import;
  if (reached.tried.contains(library.path)) return Usage::with_fallback;
  if (is_named(library)) return Usage::named;
  const auto is_unguarded = [](const PythonCode::Load& load) {
    return load.when <= When::maybe && load.literals.empty();
  };
  return std::ranges::any_of(reached.loads, is_unguarded) ? Usage::by_pattern : Usage::unknown;
}

bool PackageCode::mentions(const std::string& text) {
  return !files_with(text).empty();
}

bool PackageCode::loads_by_hand(bool own) {
  return std::ranges::any_of(loading_calls(own),
                             [&](const std::string& call) { return mentions(call); });
}

bool PackageCode::always_imports(const std::string& module) {
  const auto imports_it = [&](const PythonCode::Import& import) {
    return import.when == When::always && lower(before(import.module, ".")) == module;
  };
  return std::ranges::any_of(reach().always, [&](const std::string& path) {
    return std::ranges::any_of(code_of(path).imports, imports_it);
  });
}

bool PackageCode::is_empty() {
  // Every statement that could load a library has one of these.
  return !mentions("import") && !mentions("(");
}

}  // namespace provision
