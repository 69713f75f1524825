#include "builder/package_builder.h"

#include "builder/archive_wheel.h"
#include "builder/checkout.h"
#include "builder/nvcc.h"
#include "builder/nvcc_trap.h"
#include "builder/source_package.h"
#include "builder/targets.h"
#include "project/own_files.h"
#include "project/requirements_file.h"
#include "rows/alternatives.h"
#include "session/python_install.h"
#include "solve/fixed_packages.h"
#include "spec/modules.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/replacement.h"

namespace provision {
namespace {

using Kind = LockedPackage::Kind;

/// A user who has not asked for a CUDA compile does not expect one.
Error unasked_cuda_compile(const std::string& name, bool is_known_to_be_long) {
  return Conflict(
      fmt::format(
          "{} has no wheel here, and building it would start a CUDA compile, which can take hours",
          name),
      fmt::format("pin a prebuilt wheel with `provision add --prebuilt {0}`, or make one with "
                  "`provision build {0}`{1}",
                  name, is_known_to_be_long ? "" : ", or let it compile with nvcc = true"));
}

constexpr const char* gpus_mark = "-sm";

/// The user's own list goes first.
GpuCode wanted_targets(const GpuCode& usual) {
  const std::string stated = variable(usual.hip_targets().empty() ? arch_list : gfx_list);
  return stated.empty() ? usual : parse_arch_list(stated);
}

/// Only a build with the trap shows whether a source compiles CUDA, since its kernels may be off by
/// default. Nothing if it does.
std::optional<fs::path> build_without_nvcc(BuildEnvironment& environment, const CodeTree& tree,
                                           Variables variables, const fs::path& scratch,
                                           const fs::path& log) {
  const NvccTrap trap(scratch, environment.backend());
  variables.merge(trap.variables(!environment.backend().excludes_cuda()));
  try {
    const fs::path wheel = environment.build(tree, WheelKind::plain, variables, log);
    // One that has gone on without its kernels is no better.
    if (!trap.has_sprung()) return wheel;
  } catch (const Error&) {
    if (!trap.has_sprung()) throw;
  }
  return std::nullopt;
}

/// setuptools would otherwise work in the project's folder, and pack what an earlier build has left
/// there, such as a module that has since been deleted.
Variables building_apart(const fs::path& scratch) {
  write_atomically(scratch / "apart.cfg",
                   fmt::format("[build]\nbuild_base = {0}/build\n[egg_info]\negg_base = {0}\n",
                               replace_all(scratch.native(), "%", "%%")),
                   Durable::no);
  return {{"DIST_EXTRA_CONFIG", scratch / "apart.cfg"}};
}

/// A lock holds no secrets, so they come from the manifest's spelling of the address.
std::string userinfo_for(const Project& project, const LockedPackage& package) {
  std::string userinfo = Url::of(package.origin.url()).userinfo;
  for (const Requirement& requirement : project.addressed_requirements()) {
    const bool is_its_own =
        requirement.name == package.name ||
        (is_named_after_address(requirement) &&
         direct_package(requirement.name, requirement.url).origin == package.origin);
    if (is_its_own) userinfo = Url::of(requirement.url).userinfo;
  }
  return userinfo;
}

}  // namespace

LockServices PackageBuilder::lock_services() {
  return {
      .index_client = index_client_,
      .namesakes = namesakes_,
      .store = session_.store,
      .cache = session_.cache,
      .uv = uv_,
      .reporter = session_.reporter,
      .solver =
          [this](const Problem& problem, const Universe& universe) {
            return solve_with_uv(problem, universe, uv_, any_python(), session_.cache);
          },
      .describe_unbuilt = [this](LockedPackage& package,
                                 const Row& row) { return describe(package, row); },
      .lock_builds = [this](LockedRow& row, const std::vector<const LockedRow*>& precedents,
                            const LockOptions& options) { lock_builds(row, precedents, options); },
      .no_default_sources = session_.settings.no_default_sources};
}

SyncServices PackageBuilder::sync_services() {
  return {.session = session_,
          .location = project_.location,
          .index_client = index_client_,
          .allowed_pth = project_.manifest.allowed_pth,
          .identity_of =
              [this](const LockedPackage& package, const Key& key, const std::string& installed) {
                return identity_with_gpus(package, key, installed);
              },
          .built_wheel = [this](const LockedPackage& package,
                                const LockedRow& row) { return built_wheel(package, row); }};
}

fs::path PackageBuilder::any_python() {
  // A machine with none has to fetch one, and may as well fetch one that the project uses.
  PythonVersion version;
  if (!session_.pythons.find({})) {
    if (!project_.lock.rows.empty()) version = project_.lock.rows[0].key.python;
    if (!project_.manifest.pythons.empty()) version = project_.manifest.pythons[0];
  }
  return require_python(session_, uv_, version).executable;
}

std::string PackageBuilder::identity_of(const LockedPackage& package, const Key& key) const {
  if (package.kind == Kind::wheel) return package.sha256;
  if (package.kind == Kind::archive) return sha256_of("archive " + package.sha256);
  // Stored receipts and bundles depend on this text.
  std::string source = package.source_digest();
  if (package.kind == Kind::editable) {
    const fs::path folder = project_.location.local_path(package.origin.path());
    source = fmt::format("{} {}", folder.string(),
                         CodeTree::read(folder, package.origin.path()).setup_digest);
    if (package.is_copied)
      source += digest_of_own_files(folder, {session_.cache.root(), project_.location.lock_path()});
  }
  return sha256_of(fmt::format("{} {} {} {} {} {} {}", package.kind_name(), source,
                               package.subdirectory, key.python.str(), key.platform, key.torch,
                               key.backend.str()));
}

fs::path PackageBuilder::unpack(LockedPackage& package, const fs::path& folder) {
  FetchRequest request = index_client_.request_for(package);
  // A bundle is searched by hash, so with none only the package's own address is left.
  if (package.sha256.empty()) request.urls.erase(request.urls.begin(), request.urls.end() - 1);
  const Store::Archive archive = session_.store.archive(request);
  package.sha256 = archive.sha256;
  package.size = archive.size;
  return unpack_sdist(archive.path, package.file, any_python(), folder);
}

fs::path PackageBuilder::check_out(LockedPackage& package, const fs::path& scratch) {
  if (package.kind == Kind::editable) return project_.location.local_path(package.origin.path());
  if (package.subdirectory.starts_with('/') || includes(split(package.subdirectory, '/'), "..")) {
    throw Error(Code::usage,
                fmt::format("the subdirectory of {} lies outside its source", package.name),
                "correct #subdirectory=");
  }
  fs::path folder = scratch / "source";
  if (package.kind == Kind::git) {
    package.commit = check_out_git(session_, package, userinfo_for(project_, package), folder);
  } else {
    folder = unpack(package, folder);
  }
  return absolute_path(folder / package.subdirectory);
}

void PackageBuilder::require_builds_allowed(const LockedPackage& package) const {
  if (!session_.settings.no_build) return;
  throw Conflict(
      fmt::format("{} has to be built from source ({}), and --no-build forbids that", package.name,
                  package.kind_name()),
      fmt::format("pin a wheel with `provision add --prebuilt {}`, or leave --no-build out",
                  package.name));
}

/// The project's own code may, and with `nvcc = true` any but what is known to take hours.
bool PackageBuilder::may_compile_cuda(const LockedPackage& package, const Row& row) const {
  return package.kind == Kind::editable ||
         (row.nvcc == Nvcc::always && !needs_kernels_(package.name));
}

/// A source that merely names CUDA, as PyCUDA does, gets one only where `nvcc = true` offers it.
bool PackageBuilder::gets_toolkit(const LockedPackage& package, CodeTree::Cuda cuda,
                                  const Row& row) const {
  if (cuda == CodeTree::Cuda::none || row.key.backend.excludes_cuda()) return false;
  return cuda == CodeTree::Cuda::named ? row.nvcc == Nvcc::always : may_compile_cuda(package, row);
}

FetchRequest PackageBuilder::built_wheel(const LockedPackage& package, const LockedRow& row) {
  const std::string identity = identity_with_gpus(package, row.key, "");
  // A bundle's has no GPUs in it, and the binary check judges that wheel.
  const std::string plain = before(identity, gpus_mark);
  const auto usable_build = [&]() -> std::optional<FetchRequest> {
    // An editable project's kernels are in its folder, where a later build may have replaced them.
    if (package.runs_in_place() && identity != plain) return std::nullopt;
    auto earlier = earlier_build(package.name, identity);
    const bool may_be_bundled = identity != plain && !index_client_.mirrors().empty();
    return earlier || !may_be_bundled ? earlier : earlier_build(package.name, plain);
  };
  if (auto earlier = usable_build()) return *earlier;
  if (package.is_built_from_source()) require_builds_allowed(package);
  if (package.is_built_from_source() && row.key.platform != this_machine()) {
    throw Error(Code::incompatible,
                fmt::format("{} has to be built for {}, which this machine cannot do", package.name,
                            row.name),
                "run this on a machine of that kind, or choose another row with --row");
  }
  const Lease lease = session_.cache.lock(plain, package.name);
  // Another process may have built it while this one waited.
  if (auto earlier = usable_build()) return *earlier;

  const TempDir scratch = session_.cache.scratch();
  if (package.kind == Kind::archive) {
    const fs::path archive = session_.store.archive(index_client_.request_for(package)).path;
    return keep_built(package.name, wheel_of_archive(archive, package, scratch.path()), identity,
                      false);
  }
  LockedPackage source = package;
  const CodeTree tree = CodeTree::read(check_out(source, scratch.path()), package.name);
  const bool is_for_gpus = row.key.backend.is_cuda() || row.key.backend.is_rocm() ||
                           (row.key.backend.empty() && tree.compiles_cuda());
  return build(package, tree,
               {.name = package.name,
                .row = row_to_build_for(row, project_.manifest),
                .locked = &row,
                .tools = package.build,
                .bundled_tools = bundled_tools(package, row),
                .is_own_project = package.kind == Kind::editable},
               identity,
               is_for_gpus ? targets_for(session_, project_.location, row.key) : GpuCode{});
}

std::optional<FetchRequest> PackageBuilder::earlier_build(const std::string& name,
                                                          const std::string& identity) {
  const std::string sha256 = BundleIndex::hash_in(session_.cache.built(identity).value_or(""));
  if (session_.store.find(sha256) || session_.store.kept_archive(sha256))
    return FetchRequest{name, sha256};

  for (auto& [mirror, bundle] : reachable_bundles(index_client_.mirrors(), session_.http)) {
    const std::string& path = bundle.built[identity];
    if (BundleIndex::hash_in(path).empty()) continue;
    session_.cache.remember_built(identity, path);
    return FetchRequest{.name = name,
                        .sha256 = BundleIndex::hash_in(path),
                        .urls = {mirror / percent_encode(path, "/")},
                        .is_only_copy = true};
  }
  return std::nullopt;
}

/// For a build that compiles kernels, the identity ends in its GPUs, as in "-sm80-90". The
/// `installed` one stays if it serves those that are wanted, as it does on a machine that has none.
std::string PackageBuilder::identity_with_gpus(const LockedPackage& package, const Key& key,
                                               const std::string& installed) {
  std::string plain = identity_of(package, key);
  if (!package.is_built_from_source() || (key.backend.excludes_cuda() && !key.backend.is_rocm()) ||
      installed == plain)
    return plain;
  const bool compiles =
      package.kind == Kind::editable
          ? CodeTree::read(project_.location.local_path(package.origin.path()), package.name)
                .compiles_cuda()
          : std::ranges::any_of(package.build, is_nvcc_package, &LockedPackage::name) ||
                // No compiler is locked for ROCm, so nothing shows which of these have kernels.
                (key.backend.is_rocm() && (includes(package.needs, "torch") ||
                                           find_named(package.build, "torch") != nullptr));
  if (!compiles) return plain;
  const Archs wanted = wanted_targets(targets_for(session_, project_.location, key)).native;
  const GpuCode present{to_archs(words(after(installed, gpus_mark), "-"))};
  const auto is_served = [&](const Arch& gpu) { return present.runs_on(gpu); };
  if (before(installed, gpus_mark) == plain && std::ranges::all_of(wanted, is_served))
    return installed;
  return plain + gpus_mark + join(to_strings(wanted), "-");
}

/// Those that an earlier build of this source has turned out to import.
Requirements PackageBuilder::undeclared_needs(const LockedPackage& package) const {
  Requirements needs;
  const auto known = session_.cache.recall("build-needs", sha256_of(source_name(package)));
  for (const std::string& line : lines(known.value_or(""))) {
    if (const auto requirement = Requirement::parse(line)) needs.push_back(*requirement);
  }
  return needs;
}

/// Does the work again for as long as the build fails for want of something that it can be given.
void PackageBuilder::in_environment(const LockedPackage& package, const CodeTree& tree,
                                    BuildEnvironment::Recipe recipe, const Work& work) {
  recipe.with_torch = tree.imports_torch;
  Strings added = each_of(undeclared_needs(package), &Requirement::str);
  while (true) {
    recipe.requirements = tree.build_requirements;
    for (const std::string& text : added)
      recipe.requirements.push_back(Requirement::parse(text).value());
    // It then takes the torch that will be installed here anyway.
    if (recipe.with_torch && recipe.locked == nullptr && recipe.row.key.backend.empty())
      recipe.row = with_cuda_for(host_for_builds(session_, project_.location), recipe.row);
    const TempDir scratch = session_.cache.scratch();
    BuildEnvironment environment(build_services(), recipe, scratch.path());
    try {
      work(environment, scratch.path());
      break;
    } catch (const Error&) {
      throw_if_interrupted();
      const std::string supplier = supplier_for_builds(before(environment.missed_module(), "."));
      if (!recipe.with_torch && environment.has_missed_torch()) {
        recipe.with_torch = true;
      } else if (!supplier.empty() && !includes(added, supplier)) {
        session_.reporter.info(
            fmt::format("Trying again with {}, which its build does not ask for", supplier));
        added.push_back(supplier);
      } else {
        throw;
      }
    }
  }
  if (!added.empty())
    session_.cache.remember("build-needs", sha256_of(source_name(package)), join(added, "\n"));
}

/// The project's own kernels may be optional, and a source that merely names CUDA may need none, so
/// those builds go ahead without a toolkit too.
Variables PackageBuilder::prepare_cuda(BuildEnvironment& environment, const LockedPackage& package,
                                       const CodeTree& tree, const GpuCode& targets) {
  const OrConflict<Toolkit> toolkit = or_conflict(
      [&] { return environment.prepare_cuda({.package = package.name, .targets = targets}); });
  if (!toolkit && (package.kind == Kind::editable || !tree.compiles_cuda())) {
    session_.reporter.warn(fmt::format("{}; {}", toolkit.why().what(), toolkit.why().hint()));
    return {};
  }
  Variables all = toolkit_variables(or_throw(toolkit));
  if (!targets.empty() && tree.compiles_cuda()) all.merge(package_build_variables(targets));
  if (variable("MAX_JOBS").empty())
    all["MAX_JOBS"] = std::to_string(compile_jobs(session_.resources));
  return all;
}

FetchRequest PackageBuilder::keep_built(const std::string& name, const fs::path& wheel,
                                        const std::string& identity, bool is_only_copy) {
  const std::string sha256 =
      session_.store
          .wheel(
              {.name = name, .urls = {Url::of_path(wheel.string())}, .is_only_copy = is_only_copy})
          .sha256;
  session_.cache.remember_built(identity, BundleIndex::path_of(sha256, wheel.filename()));
  return {name, sha256};
}

FetchRequest PackageBuilder::build(const LockedPackage& package, const CodeTree& tree,
                                   BuildEnvironment::Recipe recipe, const std::string& identity,
                                   const GpuCode& targets) {
  require_builds_allowed(package);
  const bool is_trapped = tree.compiles_cuda() && !may_compile_cuda(package, recipe.row);
  const bool with_toolkit = gets_toolkit(package, tree.cuda(), recipe.row);
  if (is_trapped && needs_kernels_(package.name)) throw unasked_cuda_compile(package.name, true);
  session_.reporter.info(fmt::format("Building {}", package.name));
  const fs::path log = log_for(identity, session_.cache);

  FetchRequest built;
  const auto work = [&](BuildEnvironment& environment, const fs::path& scratch) {
    Variables variables;
    for (const char* list : {arch_list, gfx_list}) {
      const Variables all = target_variables(targets);
      if (variable(list).empty() && !targets.empty() && all.contains(list))
        variables[list] = all.at(list);
    }
    if (with_toolkit && !environment.backend().excludes_cuda())
      variables.merge(prepare_cuda(environment, package, tree, wanted_targets(targets)));
    if (package.is_copied) variables.merge(building_apart(scratch));
    const std::optional<fs::path> wheel =
        is_trapped ? build_without_nvcc(environment, tree, variables, scratch, log)
                   : environment.build(tree, wheel_kind_of(package), variables, log);
    if (!wheel) throw unasked_cuda_compile(package.name, false);
    // Its extensions lie in the project's folder, and are not built again once the wheel is kept.
    if (package.runs_in_place() && !wheel->native().ends_with("-any.whl"))
      flush_volume(tree.folder);
    built = keep_built(package.name, *wheel, identity, true);
  };
  in_environment(package, tree, std::move(recipe), work);
  return built;
}

}  // namespace provision
