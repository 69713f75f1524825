#include "sync/import_walk.h"

#include "binary/module_name.h"
#include "spec/packages.h"

namespace provision {
namespace {

std::string package_above(const std::string& name) {
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(0, dot);
}

/// The full name of what `package` imports as `module`, which may have leading dots.
std::string absolute_module(const std::string& module, std::string package) {
  if (!module.starts_with('.')) return module;
  const size_t dots = std::min(module.find_first_not_of('.'), module.size());
  for (size_t i = 1; i < dots; ++i) package = package_above(package);
  return dots == module.size() ? package : fmt::format("{}.{}", package, module.substr(dots));
}

}  // namespace

void ImportWalk::add(const ModuleCache& wheel) {
  for (const ModuleCache::Module& module : wheel.modules()) {
    const std::string name = module_name_of(module.path);
    if (name.empty()) continue;
    const auto [entry, fresh] = modules_.try_emplace(name, Found{&wheel, &module});
    // A package hides a module of its name.
    if (module.path.ends_with("/__init__.py")) entry->second = {&wheel, &module};
    if (fresh && wanted_.contains(name)) pending_.push_back(name);
  }
}

void ImportWalk::start_at(const ModuleCache& wheel, const std::vector<EntryPoint>& scripts) {
  for (const ModuleCache::Module& module : wheel.modules()) {
    const std::string name = module_name_of(module.path);
    if (!has(name, ".") && !is_stray_module(name)) want(name);
  }
  for (const EntryPoint& script : scripts) {
    programs_.insert(script.module);
    want(script.module);
  }
}

void ImportWalk::want(const std::string& name) {
  if (name.empty() || !wanted_.insert(name).second) return;
  want(package_above(name));
  if (modules_.contains(name)) pending_.push_back(name);
}

void ImportWalk::want_from(const std::string& module, const std::string& attribute) {
  const std::string name = fmt::format("{}.{}", module, attribute);
  if (wanted_.contains(name)) return;
  want(name);
  if (const auto lazy = lazy_attributes_.find(name); lazy != lazy_attributes_.end())
    want_from(lazy->second, attribute);
}

void ImportWalk::follow(const std::string& name, const Found& found, const PythonCode& code) {
  const bool is_package = found.module->path.ends_with("/__init__.py");
  const std::string package = is_package ? name : package_above(name);
  for (const PythonCode::Import& import : code.imports) {
    const std::string module = absolute_module(import.module, package);
    // What another distribution supplies under a condition is optional, and often large.
    if (import.when == When::maybe && before(module, ".") != before(name, ".")) continue;
    if (import.when != When::later || programs_.contains(name)) {
      want(module);
      for (const std::string& attribute : import.names) want_from(module, attribute);
      continue;
    }
    if (!is_package) continue;
    for (const std::string& attribute : import.names) {
      const std::string own = fmt::format("{}.{}", name, attribute);
      lazy_attributes_.try_emplace(own, module);
      if (wanted_.contains(own)) want_from(module, attribute);
    }
  }
}

std::optional<ImportWalk::Found> ImportWalk::next() {
  if (pending_.empty()) return std::nullopt;
  const std::string name = std::move(pending_.front());
  pending_.pop_front();
  const Found found = modules_.at(name);
  // Anything larger is data.
  constexpr uint64_t largest_source = 4U << 20U;
  if (found.module->stamp.size <= largest_source)
    follow(name, found, PythonCode::parse(read_file(found.wheel->tree() / found.module->path)));
  return found;
}

}  // namespace provision
