#include "check/import_steps.h"

#include "binary/package_code.h"
#include "spec/modules.h"
#include "util/error.h"

namespace provision {
namespace {

using Depth = ImportStep::Depth;

/// The bytes of code in each public module or package that lies directly in `top`.
std::map<std::string, uint64_t> submodules_of(const std::string& top, const FileEntries& files) {
  std::map<std::string, uint64_t> sizes;
  std::set<std::string> modules;
  for (const FileEntry& file : files) {
    const std::string module = module_name_of(file.path);
    const bool is_code = file.path.ends_with(".py") || has_module_suffix(file.path);
    if (!is_code || !module.starts_with(top + ".")) continue;
    const std::string child = before(module.substr(top.size() + 1), ".");
    if (is_public_submodule(child)) sizes[fmt::format("{}.{}", top, child)] += file.stamp.size;
    modules.insert(module);
  }
  // Importing a folder that has no `__init__` shows nothing.
  std::erase_if(sizes, [&](const auto& entry) { return !modules.contains(entry.first); });
  return sizes;
}

/// A wheel that has no `__init__` at all has its modules loose in a namespace.
Strings tops_of(const std::string& name, const FileEntries& files) {
  Strings tops = principal_modules(name, files);
  const auto is_public = [](const std::string& module) {
    return std::ranges::all_of(split(module, '.'), is_public_submodule);
  };
  if (tops.size() > 1 && std::ranges::any_of(tops, is_public)) return those(tops, is_public);
  if (!top_level_modules(files).empty()) return tops;
  for (const FileEntry& file : files) {
    const std::string module = module_name_of(file.path);
    if (file.path.ends_with(".py") && split(module, '.').size() == 2 && is_public(module))
      tops.push_back(module);
  }
  return tops;
}

/// None where another tool has installed scripts that provision would refuse.
std::vector<EntryPoint> scripts_of(const Distribution& distribution) {
  try {
    return parse_entry_points(distribution.info_file("entry_points.txt"));
  } catch (const Error& error) {
    if (error.code() != Code::integrity) throw;
    return {};
  }
}

}  // namespace

PackageSteps PackageSteps::of(const Distribution& distribution) {
  const FileEntries files = FoundFiles::of(distribution).files;
  PackageSteps package{distribution.name};
  const auto add = [&](const std::string& module, Depth depth) {
    if (std::ranges::count(package.steps, module, &ImportStep::module) == 0)
      package.steps.push_back({package.name, module, depth, depth == Depth::submodule});
  };
  const Strings tops = tops_of(package.name, files);
  for (const std::string& top : tops) add(top, Depth::top);
  for (const EntryPoint& script : scripts_of(distribution)) add(script.module, Depth::script);

  std::vector<std::pair<uint64_t, std::string>> by_size;
  for (const std::string& top : tops) {
    for (const auto& [module, size] : submodules_of(top, files)) by_size.emplace_back(size, module);
  }
  std::ranges::stable_sort(by_size, std::greater(), [](const auto& each) { return each.first; });
  // `import torch` loads nearly all of it, and the rest would take the others' time.
  if (package.name == "torch") by_size.clear();
  for (const auto& [size, module] : by_size) add(module, Depth::submodule);

  package.parts = package.steps.size() - tops.size();
  for (const std::string& top : tops) package.bytes[top] = 1;
  for (const FileEntry& file : files) {
    const std::string module = module_name_of(file.path);
    if (has(file.path, ".so")) package.has_binaries = true;
    if (file.stamp.size > 0 && includes(tops, module)) ++package.parts;
    for (auto& [top, bytes] : package.bytes) {
      if (module == top || module.starts_with(top + ".")) bytes += file.stamp.size;
    }
  }
  return package;
}

std::vector<ImportStep> in_one_process(const std::vector<PackageSteps>& packages) {
  std::multimap<size_t, ImportStep> by_turn;
  for (const PackageSteps& package : packages) {
    size_t turn = 1;
    for (const ImportStep& step : package.steps) {
      const size_t early = step.depth == Depth::top ? 0 : 1;
      by_turn.emplace(step.is_optional ? ++turn : early, step);
    }
  }
  return each_of(std::views::values(by_turn), std::identity());
}

}  // namespace provision
