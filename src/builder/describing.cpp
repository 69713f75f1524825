// The part of PackageBuilder that serves locking: what a source package requires, and what it is
// built with.

#include "builder/nvcc_trap.h"
#include "builder/package_builder.h"
#include "builder/source_package.h"
#include "builder/targets.h"
#include "session/python_install.h"
#include "solve/toolkit.h"
#include "util/interrupt.h"

namespace provision {

Metadata PackageBuilder::describe(LockedPackage& package, const Row& row) {
  const bool editable = package.kind == LockedPackage::Kind::editable;
  if (package.kind == LockedPackage::Kind::sdist) require_builds_allowed(package);
  // Until the lock entry is whole, the source has to be fetched in any case.
  const bool entry_is_whole = !package.source_digest().empty() &&
                              (package.kind == LockedPackage::Kind::git || package.size > 0);
  if (entry_is_whole) {
    if (auto known = session_.store.known_metadata(identity_of(package, row.key)))
      return std::move(*known);
  }

  const TempDir scratch = session_.cache.scratch();
  const CodeTree tree = CodeTree::read(check_out(package, scratch.path()), package.name);
  if (!editable) require_builds_allowed(package);
  build_needs_[source_name(package)] = BuildNeeds::of(tree);
  const bool is_stated = tree.metadata && (!tree.compiles_cuda() || may_compile_cuda(package, row));
  Metadata metadata = is_stated ? *tree.metadata : describe_for_any_vendor(package, tree, row);
  if (!editable) session_.store.remember_metadata(identity_of(package, row.key), metadata);
  return metadata;
}

/// A build for another vendor's GPUs may need tools that this machine lacks, which is no reason to
/// keep it from its own row.
Metadata PackageBuilder::describe_for_any_vendor(const LockedPackage& package, const CodeTree& tree,
                                                 const Row& row) {
  try {
    return describe_by_building(package, tree, row);
  } catch (const Error& error) {
    throw_if_interrupted();
    const bool is_others = row.alternative.backend.is_for_other_gpus();
    if (error.code() != Code::failure || (!is_others && !row.key.backend.empty())) throw;
    Row own = row;
    own.alternative = {};
    own.key.backend = host_for_builds(session_, project_.location).gpu.other_backend();
    // A stated GPU is none of this machine's.
    if (is_others && own.key.backend == row.key.backend && !session_.settings.gpus.empty())
      own.key.backend = {};
    if (own.key.backend == row.key.backend) throw;
    session_.reporter.debug(error.what());
    Metadata metadata = describe_by_building(package, tree, own);
    session_.reporter.warn(
        fmt::format("{} does not build here for {}, so that row has what it requires on other GPUs",
                    package.name, is_others ? row.key.backend.describe() : "CUDA"));
    return metadata;
  }
}

/// A row for another Python or machine is described by a build for this one.
Row PackageBuilder::local_row_for(const Row& row) {
  Row local = row;
  // A machine with no Python at all has to fetch one, and may as well fetch the row's.
  if (!session_.pythons.find(row.key.python) && session_.pythons.find({}))
    local.key.python = require_python(session_, uv_, {}).version;
  local.key.platform = this_machine();
  return local;
}

/// Nothing if the backend cannot tell without building.
std::optional<Metadata> PackageBuilder::ask_backend(const LockedPackage& package,
                                                    const CodeTree& tree, const Row& local,
                                                    const std::string& identity) {
  session_.reporter.info(fmt::format("Asking {} for its dependencies", package.name));
  std::optional<Metadata> metadata;
  const auto ask = [&](BuildEnvironment& environment, const fs::path& scratch) {
    // torch's CUDAExtension cannot even be made without a toolkit.
    const NvccTrap trap(scratch, environment.backend());
    try {
      metadata = environment.describe(tree, wheel_kind_of(package),
                                      tree.compiles_cuda() ? trap.variables(false) : Variables{},
                                      log_for(identity, session_.cache));
    } catch (const Error&) {
      if (!trap.has_sprung()) throw;
    }
  };
  // It gets torch only once it has failed for want of that.
  CodeTree lighter = tree;
  lighter.imports_torch = false;
  std::erase_if(lighter.build_requirements,
                [](const Requirement& requirement) { return requirement.name == "torch"; });
  in_environment(package, lighter, {package.name, local}, ask);
  return metadata;
}

Metadata PackageBuilder::describe_by_building(const LockedPackage& package, const CodeTree& tree,
                                              const Row& row) {
  const Row local = local_row_for(row);
  const std::string identity = identity_of(package, local.key);
  auto wheel = earlier_build(package.name, identity);
  // A build that compiles nothing is quick, serves the install too, and fails early.
  const bool with_toolkit = gets_toolkit(package, tree.cuda(), row);
  const bool is_worth_asking =
      package.kind == LockedPackage::Kind::editable || with_toolkit ||
      (row.key.backend.is_rocm() && may_compile_cuda(package, row)) ||
      ((tree.imports_torch || tree.has_compiled_code()) && !tree.compiles_cuda());
  if (!wheel && is_worth_asking) {
    if (auto known = session_.store.known_metadata(identity)) return std::move(*known);
    require_builds_allowed(package);
    if (const auto metadata = ask_backend(package, tree, local, identity)) {
      session_.store.remember_metadata(identity, *metadata);
      return *metadata;
    }
  }
  if (!wheel) {
    wheel = build(package, tree, {package.name, local}, identity,
                  with_toolkit ? targets_for(session_, project_.location, row.key) : GpuCode{});
  }
  return session_.store.wheel(*wheel).metadata();
}

PackageBuilder::BuildNeeds PackageBuilder::needs_of(const LockedPackage& package) {
  if (const auto known = build_needs_.find(source_name(package)); known != build_needs_.end())
    return known->second;
  const TempDir scratch = session_.cache.scratch();
  LockedPackage source = package;
  const CodeTree tree = CodeTree::read(check_out(source, scratch.path()), package.name);
  return build_needs_[source_name(package)] = BuildNeeds::of(tree);
}

void PackageBuilder::lock_builds(LockedRow& row, const std::vector<const LockedRow*>& precedents,
                                 const LockOptions& options) {
  for (LockedPackage& package : row.packages) {
    if (!package.is_built_from_source()) continue;
    LockedRow earlier{.key = row.key};
    bool unchanged = false;
    for (const LockedRow* precedent : precedents) {
      const LockedPackage* old = find_named(precedent->packages, package.name);
      if (old == nullptr || !earlier.packages.empty()) continue;
      earlier.packages = old->build;
      unchanged = precedent->key == row.key && package.kind != LockedPackage::Kind::editable &&
                  source_name(*old) == source_name(package) && !old->build.empty();
    }
    package.build = earlier.packages;
    const auto is_upgraded = [&](const LockedPackage& tool) { return options.upgrades(tool.name); };
    // `nvcc` may have changed since.
    const bool had_toolkit =
        std::ranges::any_of(package.build, is_nvcc_package, &LockedPackage::name);
    if (unchanged && had_toolkit == (row.nvcc_in(project_.manifest) == Nvcc::always) &&
        std::ranges::none_of(package.build, is_upgraded))
      continue;

    BuildNeeds needs = needs_of(package);
    append(needs.requirements, undeclared_needs(package));
    BuildEnvironment::Recipe recipe{package.name, row_to_build_for(row, project_.manifest),
                                    needs.with_torch, needs.requirements};
    recipe.narrow();
    LockRequest request{.row = recipe.row, .requirements = recipe.requirements, .options = options};
    // What torch needs is best built against in the versions that it will run with.
    request.precedents = {&row, &earlier};
    if (!needs.with_torch) request.precedents = {&earlier, &row};
    try {
      LockedRow tools = or_throw(lock_row(request, project_.manifest, lock_services()));
      tools.key.fill_from({.backend = row.key.backend});
      if (tools.key.backend.is_cuda() && recipe.row.nvcc != Nvcc::never &&
          gets_toolkit(package, needs.cuda, recipe.row)) {
        // If there is none, the build says so.
        const OrConflict<LockedRow> whole =
            with_toolkit_if_reachable(tools, {}, request, project_.manifest, lock_services());
        if (whole) tools = *whole;
      }
      package.build = tools.packages;
    } catch (const Error& error) {
      throw error.within(fmt::format("the build requirements of {}", package.name));
    }
  }
}

}  // namespace provision
