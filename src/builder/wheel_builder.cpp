#include "builder/wheel_builder.h"

#include "builder/nvcc.h"
#include "builder/targets.h"
#include "check/gathered_check.h"
#include "check/policy.h"
#include "hosting/upload_place.h"
#include "net/secrets.h"
#include "project/manifest_editor.h"
#include "solve/fixed_packages.h"
#include "util/config.h"
#include "util/replacement.h"

namespace provision {
namespace {

fs::path copy_project(const fs::path& from, const fs::path& to) {
  make_folders(to);
  // Objects from an earlier build would be linked in, whatever they were compiled for.
  for (const std::string& name : list_folder(from)) {
    const bool debris = includes(Strings{"build", "dist", "wheelhouse"}, name) ||
                        name.ends_with(".egg-info") ||
                        is_allowed(from / name / "pyvenv.cfg", Use::see);
    if (!debris && !to.native().starts_with((from / name / "").native()))
      fs::copy(from / name, to / name,
               fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }
  return to;
}

class Builder {
 public:
  Builder(PackageBuilder& sources, const BuildSpec& spec, Row row)
      : sources_(sources),
        services_(sources.build_services()),
        session_(services_.session),
        project_(services_.project),
        spec_(spec),
        row_(std::move(row)),
        scratch_(session_.cache.scratch()) {}

  /// The GPUs of each wheel that it takes.
  std::vector<GpuCode> plan() {
    require_this_platform();
    tree_ = CodeTree::read(fetch_source(), spec_.name);
    if (const auto stated = spec_.variables.find(list_variable()); stated != spec_.variables.end())
      return {parse_arch_list(stated->second)};
    if (row_.key.backend.excludes_cuda() && !row_.key.backend.is_rocm()) return {GpuCode{}};
    const Headers info(read_if_present(tree_.folder / "PKG-INFO").value_or(""));
    const std::string version = tree_.metadata ? tree_.metadata->version : info.first("version");
    return builds_for(session_, project_, row_.key, spec_.name, Version::of(version));
  }

  /// After `plan`, and only once, since a build leaves its objects in the source.
  Built run(const GpuCode& targets) {
    const CodeTree& tree = tree_;
    const bool has_kernels =
        tree.compiles_cuda() ||
        std::ranges::any_of(list_files(tree.folder),
                            [](const std::string& path) { return path.ends_with(".cu"); });
    BuildEnvironment environment(services_, recipe(tree, has_kernels), scratch_.path());
    environment.lock();
    const Backend backend = environment.backend();
    // A build may generate its kernels, or fetch them, and then needs the list all the same.
    const bool compiles = backend.is_cuda() ? has_kernels : backend.empty() && tree.compiles_cuda();
    if (backend.is_cuda() || backend.is_rocm() || compiles) targets_ = targets;
    if (!targets_.empty()) variables_ = target_variables(targets_);
    if (compiles) prepare_cuda(environment);
    Key key = environment.image() ? environment.image()->torch.key : environment.locked().key;
    key.fill_from({.python = row_.key.python});
    add_users_variables();

    const fs::path log =
        session_.cache.path("logs") / fmt::format("{}-{}.log", spec_.name, key.str());
    session_.reporter.info(fmt::format("Building {} for {} with {} jobs; the log is {}", spec_.name,
                                       key.str(), variables_["MAX_JOBS"], log.string()));
    const fs::path wheel = environment.build(tree, WheelKind::plain, variables_, log);

    const CachedWheel cached =
        session_.store.wheel({spec_.name, "", 0, {Url::of_path(wheel.string())}});
    require_right_package(cached);
    check(cached, environment);
    const Pin pin = pin_for(wheel.filename(), cached, key);
    return {pin, keep(wheel, pin, environment, log)};
  }

 private:
  const char* list_variable() const { return row_.key.backend.is_rocm() ? gfx_list : arch_list; }

  void require_this_platform() const {
    if (row_.key.platform == this_machine()) return;
    throw Conflict(fmt::format("{} is for {}, and this machine is {}", row_.name, row_.key.platform,
                               this_machine()),
                   "build on a machine of that kind");
  }

  /// These come last, so that they overrule what provision has worked out.
  void add_users_variables() {
    const std::string jobs = variable("MAX_JOBS");
    variables_["MAX_JOBS"] = jobs.empty() ? std::to_string(compile_jobs(session_.resources)) : jobs;
    for (const auto& [name, value] : spec_.variables) variables_[name] = value;
  }

  void require_right_package(const CachedWheel& wheel) const {
    const std::string name = wheel.metadata().name;
    if (name == spec_.name) return;
    throw Error(Code::usage,
                fmt::format("the source of [build.{}] is the package {}", spec_.name, name),
                "rename the table, or correct its `source`");
  }

  /// The GPUs come from the binaries, and the platform from the wheel's tags.
  Pin pin_for(const std::string& file, const CachedWheel& wheel, Key key) const {
    key.gpu = session_.store.binaries(wheel).decisive_targets();
    key.platform.clear();
    Pin pin{
        .name = spec_.name, .origin = Origin::at_path(file), .sha256 = wheel.sha256, .key = key};
    pin.apply_tags();
    pin.origin =
        Origin::at_path(fmt::format("wheelhouse/{}/{}/{}", spec_.name, pin.key.str(), file));
    return pin;
  }

  fs::path fetch_source() {
    const fs::path local = project_.location.local_path(spec_.source);
    record_["source"] = {{"given", spec_.source}};
    if (!looks_like_url(spec_.source) && is_folder(local))
      return copy_project(local, scratch_.path() / "source");
    LockedPackage package;
    if (looks_like_url(spec_.source) || is_file(local)) {
      package = direct_package(spec_.name, looks_like_url(spec_.source)
                                               ? spec_.source
                                               : Url::of_path(local.string()).str());
    } else {
      package = sdist_on_index();
    }
    if (!spec_.sha256.empty() && package.kind != LockedPackage::Kind::git)
      package.sha256 = spec_.sha256;
    fs::path folder = sources_.check_out(package, scratch_.path());
    record_["source"].update({{"file", text_or_null(package.file)},
                              {"sha256", text_or_null(package.sha256)},
                              {"commit", text_or_null(package.commit)}});
    return folder;
  }

  LockedPackage sdist_on_index() {
    const auto requirement = Requirement::parse(spec_.source);
    if (!requirement)
      throw Error(
          Code::usage,
          fmt::format("the source of [build.{}], `{}`, is no requirement, URL or existing path",
                      spec_.name, spec_.source),
          "correct `source`");
    for (const Release& release : services_.lock.index_client.releases(
             project_.manifest.index_for(requirement->name), requirement->name,
             {.runtime = {row_.key.python}, .only_sdists = true})) {
      const bool usual = !release.version.is_prerelease() && !release.file.yanked;
      if (requirement->specifier.allows(release.version) &&
          (usual || requirement->specifier.exact())) {
        services_.lock.namesakes.refuse({Namesakes::Wanted::of(release)});
        return services_.lock.index_client.lock_entry(release);
      }
    }
    throw Conflict(fmt::format("the index has no source archive for {}", requirement->str()),
                   "give a git URL or an sdist URL as the `source`");
  }

  void prepare_cuda(BuildEnvironment& environment) {
    if (targets_.empty())
      throw Error(Code::usage, fmt::format("nothing says which GPU to build {} for", spec_.name),
                  "pass --gpu (such as --gpu h100), or add sm to the row's key");
    const Toolkit toolkit = environment.prepare_cuda(
        {.package = spec_.name, .targets = targets_, .variables = spec_.variables});
    variables_.merge(toolkit_variables(toolkit));
    record_["toolchain"]["nvcc"] = toolkit.release.str();
  }

  BuildEnvironment::Recipe recipe(const CodeTree& tree, bool has_kernels) {
    BuildEnvironment::Recipe recipe{
        spec_.name, row_, tree.imports_torch || !row_.key.torch.empty() || row_.host_torch,
        tree.build_requirements, find_named(project_.lock.rows, row_.name)};
    std::erase_if(recipe.requirements, [&](const Requirement& own) {
      return find_named(spec_.overrides, own.name) != nullptr;
    });
    append(recipe.requirements, spec_.overrides);
    append(recipe.requirements, spec_.requirements);
    // torch builds one file at a time without ninja.
    if (has_kernels && find_program("ninja").empty() &&
        services_.lock.index_client.has_package(IndexRef::pypi(), "ninja"))
      recipe.requirements.push_back({"ninja"});
    return recipe;
  }

  void check(const CachedWheel& wheel, const BuildEnvironment& built_in) {
    const Environment environment =
        Environment::venv(built_in.environment().prefix, built_in.environment().python);
    const std::vector<Distribution> installed = list_distributions(environment.visible_sites());
    const LockedRow row{.name = fmt::format("the new wheel of {}", spec_.name),
                        .packages = {{.name = spec_.name, .key = Key{}}}};
    Strings skipped = project_.manifest.check.skipped;
    skipped.emplace_back("torch");
    BinaryCheck check(session_.store, session_.threads, environment.platlib, skipped);
    for (const Distribution& distribution : installed) {
      if (distribution.name != spec_.name &&
          find_named(installed, distribution.name) == &distribution)
        check.add_outsider(distribution);
    }
    check.add(row, row.packages[0], wheel);
    Host host{this_machine(), environment.python.glibc};
    for (const Arch& arch : targets_.native) host.gpu.gpus.push_back({"", arch.processor()});
    const Findings findings = check.run(check_host_of(environment, host));
    if (const auto refusal = CheckPolicy().refusal(findings, row)) {
      throw refusal->with_hint(fmt::format(
          "its build may ignore {} or this torch; adjust `env` and `requires` in [build.{}]",
          list_variable(), spec_.name));
    }
    warn_of(findings, session_.reporter);
  }

  /// Returns where the log now is.
  fs::path keep(const fs::path& wheel, const Pin& pin, const BuildEnvironment& environment,
                const fs::path& log) {
    const Location& location = project_.location;
    // Before the wheelhouse changes, in case the manifest cannot take the pin.
    ManifestEditor(read_file(location.path()), location.name).put_pins({pin});
    Variables flags = variables_;
    // These two only say where things are on this machine.
    for (const char* name : {"CUDA_HOME", "LIBRARY_PATH"}) flags.erase(name);
    record_.update({{"format", 1},
                    {"package", pin.name},
                    {"key", pin.key.str()},
                    {"file", wheel.filename().string()},
                    {"sha256", pin.sha256},
                    {"env", flags}});
    Variables all = variables_;
    all.merge(all_variables());
    const fs::path compiler = cxx_compiler_in(all);
    record_["toolchain"].update(
        {{"provision", program_version},
         {"python", environment.environment().python.full_version},
         {"glibc", environment.environment().python.glibc},
         {"c++",
          compiler.empty() ? "" : before(provision::run({{compiler, "--version"}}).out, "\n")}});
    for (const LockedPackage& package : environment.locked().packages)
      record_["packages"][package.name] = package.version;
    const fs::path target = location.folder / pin.origin.path();
    copy_into_place(wheel, target);
    write_atomically(record_of(target), record_to_share(record_));
    write_atomically(target.parent_path() / "build.log",
                     without_secrets(read_file(log), variables_), Durable::no);

    return target.parent_path() / "build.log";
  }

  PackageBuilder& sources_;
  BuildServices services_;
  Session& session_;
  const Project& project_;
  const BuildSpec& spec_;
  Row row_;
  TempDir scratch_;
  CodeTree tree_;
  GpuCode targets_;
  Variables variables_;
  Json record_;
};

}  // namespace

void build_wheels(PackageBuilder& sources, const BuildSpec& spec, const Row& row,
                  const std::function<void(const Built&)>& on_built) {
  std::optional<Builder> builder(std::in_place, sources, spec, row);
  const std::vector<GpuCode> builds = builder->plan();
  for (const GpuCode& targets : builds) {
    if (&targets != builds.data()) builder.emplace(sources, spec, row).plan();
    on_built(builder->run(targets));
  }
}

}  // namespace provision
