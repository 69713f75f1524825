#include "builder/build_environment.h"

#include "builder/build_failure.h"
#include "builder/compiler_wrappers.h"
#include "builder/targets.h"
#include "embedded/build_tools.py.h"
#include "net/secrets.h"
#include "rows/alternatives.h"
#include "session/python_install.h"
#include "solve/toolkit.h"
#include "spec/fit.h"
#include "spec/packages.h"
#include "spec/rocm.h"
#include "spec/torch.h"
#include "sync/commit.h"
#include "util/replacement.h"

namespace provision {

void BuildEnvironment::Recipe::narrow() {
  row.host_torch = row.host_torch && with_torch;
  row.without.clear();
  row.alternative = {};
  if (!with_torch) row.key = {.python = row.key.python, .platform = row.key.platform};
  if (with_torch) requirements.push_back({"torch"});
  std::erase_if(row.pins, [&](const Pin& pin) {
    if (pin.to_build || pin.name == name || !fits(pin.key, row.key)) return true;
    const bool for_torch = with_torch && comes_with_torch(pin.name);
    return !for_torch && find_named(requirements, pin.name) == nullptr;
  });
  // The row decides torch, whatever range a project would like to build with.
  for (Requirement& requirement : requirements) {
    if (requirement.name == "torch" && !row.key.torch.empty()) requirement.specifier = {};
  }
  row.requirements.clear();
}

bool BuildEnvironment::has_its_tools(const Recipe& recipe) {
  const MarkerValues markers = marker_values(recipe.row.key.python, recipe.row.key.platform);
  const auto is_met = [&](const Requirement& requirement) {
    if (!requirement.applies(markers) || (requirement.name == "torch" && recipe.row.host_torch))
      return true;
    const LockedPackage* tool = find_named(recipe.tools, requirement.name);
    return tool != nullptr && requirement.specifier.allows(lenient_version(tool->version));
  };
  return !recipe.tools.empty() && std::ranges::all_of(recipe.requirements, is_met);
}

BuildEnvironment::BuildEnvironment(BuildServices services, Recipe recipe, const fs::path& scratch)
    : services_(std::move(services)),
      recipe_(std::move(recipe)),
      scratch_(scratch),
      row_backend_(recipe_.row.key.backend) {
  Session& session = services_.session;
  recipe_.narrow();
  const Row& row = recipe_.row;
  if (row.host_torch) {
    image_ = find_image(
        session, Destination(session, services_.project.location, Destination::Access::look));
    if (!image_)
      throw Conflict(fmt::format("{} builds against the host's torch, and no Python here has one",
                                 recipe_.name),
                     "run this in the image that the row is for");
  }
  environment_ = Environment::venv(
      scratch / "venv",
      image_ ? image_->python : require_python(session, services_.lock.uv, row.key.python));
  if (has_its_tools(recipe_))
    locked_ = {
        .name = row.name, .key = row.key, .host_torch = row.host_torch, .packages = recipe_.tools};
}

LockRequest BuildEnvironment::request() const {
  LockRequest request{recipe_.row, recipe_.requirements};
  if (recipe_.locked != nullptr) request.precedents.push_back(recipe_.locked);
  for (const LockedRow& row : services_.project.lock.rows) request.precedents.push_back(&row);
  return request;
}

bool BuildEnvironment::take_bundled_tools() {
  Recipe bundled = recipe_;
  bundled.tools = recipe_.bundled_tools;
  if (!has_its_tools(bundled)) return false;
  const Row& row = recipe_.row;
  if (locked_.name.empty())
    locked_ = {.name = row.name, .key = row.key, .host_torch = row.host_torch};
  // A toolkit that has been added since stays.
  for (const LockedPackage& package : locked_.packages) {
    if (find_named(bundled.tools, package.name) == nullptr) bundled.tools.push_back(package);
  }
  locked_.packages = bundled.tools;
  return true;
}

void BuildEnvironment::lock() {
  if (take_bundled_tools()) return;
  LockRequest wanted = request();
  const LockedRow earlier = locked_.name.empty() ? LockedRow{.packages = recipe_.tools} : locked_;
  wanted.precedents.insert(wanted.precedents.begin(), &earlier);
  try {
    locked_ = or_throw(lock_row(wanted, services_.project.manifest, services_.lock));
    if (!has_own_toolkit_) return;
    locked_.key.fill_from({.backend = earlier.key.backend});
    locked_ =
        or_throw(with_toolkit(locked_, {}, wanted, services_.project.manifest, services_.lock));
    add_libraries_of_row();
  } catch (const Error& error) {
    throw error.within(fmt::format("the build requirements of {}", recipe_.name));
  }
}

Backend BuildEnvironment::backend() {
  if (image_) return image_->torch.key.backend;
  if (locked_.name.empty()) lock();
  return locked_.key.backend.empty() ? row_backend_ : locked_.key.backend;
}

/// A build that has no torch may still link to cuBLAS, say, which it will find beside it.
void BuildEnvironment::add_libraries_of_row() {
  if (recipe_.locked == nullptr || recipe_.with_torch) return;
  for (const LockedPackage& package : recipe_.locked->packages) {
    if (is_cuda_package(package.name) && find_named(locked_.packages, package.name) == nullptr)
      locked_.packages.push_back(package);
  }
}

/// Returns why there can be none.
std::optional<Error> BuildEnvironment::add_toolkit() {
  if (!has_toolkit_headers(locked_.versions()) ||
      toolkit_release_among(locked_.versions()).empty()) {
    const OrConflict<LockedRow> whole = with_toolkit_if_reachable(
        locked_, {}, request(), services_.project.manifest, services_.lock);
    if (!whole) return whole.why();
    locked_ = *whole;
  }
  has_own_toolkit_ = true;
  add_libraries_of_row();
  LockedRow parts = locked_;
  std::erase_if(parts.packages, [](const LockedPackage& package) {
    return !is_compiler_part(package.name) && !states_cuda_release(package.name);
  });
  install(parts);
  return std::nullopt;
}

Toolkit BuildEnvironment::prepare_cuda(CudaBuild build) {
  if (locked_.name.empty()) lock();
  build.cuda = backend();
  // What is built for a row with no CUDA runtime will run with the host's, if that has one.
  const Variables shell = all_variables();
  const auto hosts =
      Toolkit::at(build.cuda.empty() ? Toolkit::home_for(shell) : Toolkit::named_in(shell));
  const bool is_named = !Toolkit::named_in(build.variables).empty() ||
                        (hosts && agree(Backend::cuda(hosts->release.str()), build.cuda));
  std::optional<Error> why_none;
  if (!is_named && recipe_.row.nvcc != Nvcc::never) {
    if (build.cuda.empty()) {
      const Host host = host_for_builds(services_.session, services_.project.location);
      build.cuda = with_cuda_for(host, {}).key.backend;
    }
    locked_.key.fill_from({.backend = build.cuda});
    why_none = add_toolkit();
  }
  return require_toolkit(build, environment_, why_none, scratch_);
}

void BuildEnvironment::install(const LockedRow& row) {
  if (!is_file(environment_.prefix / "pyvenv.cfg")) create_venv(environment_);
  // Python asks this finder last, so it hears only of modules that are not there.
  write_atomically(
      environment_.purelib / "missed-torch.pth",
      "import sys; sys.meta_path.append(type('Witness', (), {'find_spec': lambda name, *rest: "
      "open(__import__('sys').prefix + '/../missed-torch', 'w').close() if name == 'torch' else "
      "None}))\n",
      Durable::no);
  // Opened again, since an earlier round may have made it inherit the image's packages.
  Destination destination(services_.session, environment_);
  const auto gpus = lazy(
      [&] { return host_for_builds(services_.session, services_.project.location).gpu.archs(); });
  const LockedRow needed = row.with_devices([&](const std::string& name) {
    return !gpus.get().empty() && is_needed_on(name, gpus.get());
  });
  SyncPlan plan(services_.sync, destination.require(Code::failure), needed,
                {.flush = CommitOptions::Flush::never,
                 .check = {.nvcc = has_own_toolkit_ ? Nvcc::always : Nvcc::never},
                 .image = image_});
  Precompiler precompiler(services_.session, plan);
  commit(services_.session, destination, plan,
         {.arrivals = fetch(services_.sync, plan, precompiler)});
  environment_.variables = plan.environment.variables;
}

Command BuildEnvironment::hook(const CodeTree& tree, const std::string& name,
                               const fs::path& out) const {
  Command command{{environment_.executable, "-I", "-c", embedded::build_tools_py, "hook", name, out,
                   tree.backend}};
  append(command.arguments, tree.backend_path);
  return command;
}

void BuildEnvironment::run_logged(Command command, const CodeTree& tree, const Variables& variables,
                                  const fs::path& log) {
  Reporter& reporter = services_.session.reporter;
  Variables all = command.variables.value_or(all_variables());
  // A package's build is its author's code, and has no use for these.
  remove_secrets(all);
  all.erase("PYTHONPATH");
  all.erase("PYTHONHOME");
  // A build that starts `nvcc` by name gets that of the toolkit which it is told of.
  const std::string toolkit =
      variables.contains("CUDA_HOME") ? variables.at("CUDA_HOME") + "/bin:" : "";
  all["PATH"] = fmt::format("{}:{}{}", environment_.scripts.string(), toolkit, variable("PATH"));
  all["VIRTUAL_ENV"] = environment_.prefix;
  all["TMPDIR"] = scratch_;
  for (const auto& [name, value] : variables) all[name] = value;
  const Key& key = image_ ? image_->torch.key : locked_.key;
  if (tree.states_old_standard && torch_needs_cxx20(Version::of(key.torch)))
    raise_standard_to_cxx20(scratch_, all);
  if (variables.contains("CUDA_HOME")) keep_to_listed_gpus(scratch_, all);
  const File file(log, O_WRONLY | O_CREAT | O_APPEND);
  const auto start = Reporter::Clock::now();
  auto last_told = start;
  std::string step;
  command.variables = all;
  command.folder = tree.folder;
  command.on_output = [&](std::string_view chunk) {
    file.write(chunk);
    reporter.debug(trim(chunk));
    for (const std::string& line : lines(chunk)) {
      if (glob_matches("\\[[0-9]*/[0-9]*\\]*", line)) step = before(line, " ") + " ";
    }
    const auto now = Reporter::Clock::now();
    if (now - last_told < std::chrono::seconds(10)) return;
    last_told = now;
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(now - start).count();
    reporter.info(
        fmt::format("  {}: {}{}:{:02} so far", recipe_.name, step, seconds / 60, seconds % 60));
  };
  if (run(command).ok()) return;
  Variables ours = all_variables();
  if (const Strings withheld = remove_secrets(ours); !withheld.empty())
    reporter.note(
        fmt::format("builds get no secrets, such as those in {}", join_some(withheld, 8)));
  throw FailedBuild{recipe_.name, log, scratch_, missed_module(), locked_.key.backend}.error();
}

Requirements BuildEnvironment::ask_requirements(const CodeTree& tree, WheelKind kind,
                                                const Variables& variables, const fs::path& log) {
  const bool editable = kind == WheelKind::editable;
  write_atomically(log, "", Durable::no);
  if (locked_.name.empty()) lock();
  install(locked_);
  run_logged(
      hook(tree, editable ? "get_requires_for_build_editable" : "get_requires_for_build_wheel",
           scratch_),
      tree, variables, log);
  Requirements asked;
  for (const std::string& text :
       strings_of(parse_json(read_file(scratch_ / "requires.json")), "requires")) {
    const auto requirement = Requirement::parse(text);
    if (requirement && requirement->name != "torch") asked.push_back(*requirement);
  }
  return asked;
}

void BuildEnvironment::get_ready(const CodeTree& tree, WheelKind kind, const Variables& variables,
                                 const fs::path& log) {
  const Requirements asked = ask_requirements(tree, kind, variables, log);
  append(recipe_.requirements, asked);
  if (!asked.empty() && !has_its_tools(recipe_)) {
    lock();
    install(locked_);
  }
}

std::optional<Metadata> BuildEnvironment::describe(const CodeTree& tree, WheelKind kind,
                                                   const Variables& variables,
                                                   const fs::path& log) {
  get_ready(tree, kind, variables, log);
  const fs::path out = scratch_ / "metadata";
  make_folders(out);
  const char* name = kind == WheelKind::editable ? "prepare_metadata_for_build_editable"
                                                 : "prepare_metadata_for_build_wheel";
  run_logged(hook(tree, name, out), tree, variables, log);
  for (const std::string& name : list_folder(out)) {
    if (name.ends_with(".dist-info")) return Metadata::parse(read_file(out / name / "METADATA"));
  }
  return std::nullopt;
}

fs::path BuildEnvironment::build(const CodeTree& tree, WheelKind kind, const Variables& variables,
                                 const fs::path& log) {
  get_ready(tree, kind, variables, log);
  const bool editable = kind == WheelKind::editable;
  const fs::path out = scratch_ / "dist";
  make_folders(out);
  // uv has no command that makes an editable wheel, and a node with only a bundle has no uv.
  run_logged(editable || recipe_.is_own_project
                 ? hook(tree, editable ? "build_editable" : "build_wheel", out)
                 : services_.lock.uv.command({"build", "--wheel", "--no-build-isolation",
                                              "--no-python-downloads", "--offline", "--python",
                                              environment_.executable, "--out-dir", out, "."}),
             tree, variables, log);
  for (const std::string& name : list_folder(out)) {
    if (name.ends_with(".whl")) return out / name;
  }
  throw Error(Code::failure, fmt::format("building {} made no wheel", recipe_.name),
              fmt::format("see {}", log.string()));
}

}  // namespace provision
