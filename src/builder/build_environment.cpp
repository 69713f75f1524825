#include "builder/build_environment.h"

#include "embedded/build_tools.py.h"
#include "net/secrets.h"
#include "session/python_install.h"
#include "spec/fit.h"
#include "spec/packages.h"
#include "sync/commit.h"
#include "util/replacement.h"

namespace provision {
namespace {

std::string hint_for_build(const std::string& output, const fs::path& log) {
  const bool killed = has(output, "Killed") || has(output, "code=137");
  return fmt::format("{}the whole log is {}",
                     killed ? "a compiler was killed, probably for memory: lower MAX_JOBS; " : "",
                     log.string());
}

}  // namespace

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
    : services_(std::move(services)), recipe_(std::move(recipe)), scratch_(scratch) {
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

void BuildEnvironment::lock() {
  LockRequest request{recipe_.row, recipe_.requirements};
  const LockedRow earlier = locked_.name.empty() ? LockedRow{.packages = recipe_.tools} : locked_;
  request.precedents = {&earlier};
  if (recipe_.locked != nullptr) request.precedents.push_back(recipe_.locked);
  for (const LockedRow& row : services_.project.lock.rows) request.precedents.push_back(&row);
  try {
    locked_ = or_throw(lock_row(request, services_.project.manifest, services_.lock));
  } catch (const Error& error) {
    throw error.within(fmt::format("the build requirements of {}", recipe_.name));
  }
}

void BuildEnvironment::install() {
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
  SyncPlan plan(services_.sync, destination.require(Code::failure), locked_, {.image = image_});
  Precompiler precompiler(services_.session, plan);
  commit(services_.session, destination, plan,
         {.arrivals = fetch(services_.sync, plan, precompiler)});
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
  const std::string tail = replace_all(last_lines(read_file(log), 30), scratch_.string() + "/", "");
  Variables ours = all_variables();
  if (const Strings withheld = remove_secrets(ours); !withheld.empty())
    reporter.note(
        fmt::format("builds get no secrets, such as those in {}", join_some(withheld, 8)));
  std::string hint = hint_for_build(tail, log);
  if (const std::string module = before(missed_module(), "."); !module.empty()) {
    hint = fmt::format(
        "its build imports `{0}` and does not ask for it; name that module's package in the "
        "`requires` of [build.{1}] and pass --build-missing, or in its own build-system; {2}",
        module, recipe_.name, hint);
  }
  throw Error(Code::failure, fmt::format("building {} failed\n\n{}", recipe_.name, indent(tail)),
              hint);
}

void BuildEnvironment::get_ready(const CodeTree& tree, WheelKind kind, const Variables& variables,
                                 const fs::path& log) {
  const bool editable = kind == WheelKind::editable;
  write_atomically(log, "", Durable::no);
  if (locked_.name.empty()) lock();
  install();
  run_logged(
      hook(tree, editable ? "get_requires_for_build_editable" : "get_requires_for_build_wheel",
           scratch_),
      tree, variables, log);
  const size_t stated = recipe_.requirements.size();
  for (const std::string& text :
       strings_of(parse_json(read_file(scratch_ / "requires.json")), "requires")) {
    const auto requirement = Requirement::parse(text);
    if (requirement && requirement->name != "torch") recipe_.requirements.push_back(*requirement);
  }
  if (recipe_.requirements.size() > stated && !has_its_tools(recipe_)) {
    lock();
    install();
  }
}

std::optional<Metadata> BuildEnvironment::describe_editable(const CodeTree& tree,
                                                            const fs::path& log) {
  get_ready(tree, WheelKind::editable, {}, log);
  const fs::path out = scratch_ / "metadata";
  make_folders(out);
  run_logged(hook(tree, "prepare_metadata_for_build_editable", out), tree, {}, log);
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
  // uv has no command that makes an editable wheel.
  run_logged(editable ? hook(tree, "build_editable", out)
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
