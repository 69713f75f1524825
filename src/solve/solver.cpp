#include "solve/solver.h"

#include "net/local_server.h"
#include "util/json.h"

namespace provision {
namespace {

class IndexView {
 public:
  explicit IndexView(const Universe& universe) : universe_(universe) {}

  /// Serves "simple/NAME/" and "files/NAME/VERSION/….metadata".
  LocalServer::Reply answer(const std::string& path) {
    try {
      const Strings parts = words(percent_decode(path), "/");
      if (parts.size() == 2 && parts[0] == "simple") return page(parts[1]);
      if (parts.size() == 4 && parts[3].ends_with(".metadata"))
        return {200, "text/plain", universe_.metadata(parts[1], Version::of(parts[2])).str()};
      return {};
    } catch (...) {
      const std::lock_guard guard(mutex_);
      if (!failure_) failure_ = std::current_exception();
      return {.status = 400};
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  LocalServer::Reply page(const std::string& name) const {
    Json files = Json::array();
    for (const Offer& offer : universe_.offers(name)) {
      const std::string file =
          fmt::format("{}-{}-py3-none-any.whl", replace_all(name, "-", "_"), offer.version.str());
      files.push_back(
          {{"filename", file},
           {"url", fmt::format("../../files/{}/{}/{}", name, percent_encode(offer.version.str()),
                               percent_encode(file))},
           {"hashes", Json::object()},
           {"core-metadata", true},
           {"yanked", offer.yanked}});
    }
    if (files.empty()) return {};
    return {200, "application/vnd.pypi.simple.v1+json",
            dump_json({{"meta", {{"api-version", "1.0"}}}, {"name", name}, {"files", files}}, -1)};
  }

  const Universe& universe_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

std::string as_lines(const Requirements& requirements) {
  std::string text;
  for (const Requirement& requirement : requirements) text += requirement.str() + "\n";
  return text;
}

/// uv's chain of reasons, without its drawing and its advice about its own flags.
std::string explanation(const std::string& output, const std::string& manifest) {
  Strings kept;
  const std::string reasons = after(output, "No solution found");
  for (const std::string& raw : lines(reasons.empty() ? output : reasons)) {
    std::string line = trim(replace_all(replace_all(raw, "╰─▶", ""), "│", ""));
    for (const std::string_view label : {"cause:", "Caused by:"}) {
      if (line.starts_with(label)) line = trim(line.substr(label.size()));
    }
    if (line.starts_with("hint:")) break;
    if (!line.empty() && !line.starts_with("when resolving")) kept.push_back(line);
  }
  // uv is shown only what the row can use, so what it takes to be missing may well exist.
  const std::vector<std::pair<std::string, std::string>> rewordings{
      {"you require", manifest + " requires"},
      {"your requirements", "the requirements of " + manifest},
      {"there is no version of", "this row can use no"},
      {"there are no versions of", "this row can use no"},
      {"was not found in the package registry", "has no version that this row can use"},
      {" is available", " is usable"},
      {" are available", " are usable"}};
  std::string text = join(kept, "\n");
  for (const auto& [from, to] : rewordings) text = replace_all(text, from, to);
  return text;
}

}  // namespace

Either<Versions, Unsolvable> solve_with_uv(const Problem& problem, const Universe& universe, Uv& uv,
                                           const fs::path& interpreter, Cache& cache) {
  const TempDir scratch = cache.scratch();
  std::string preferences;
  for (const auto* choices : {&problem.preferences, &problem.second_choices}) {
    for (const auto& [name, version] : *choices) {
      if (Version::parse(version)) preferences += fmt::format("{}=={}\n", name, version);
    }
  }
  File::create(scratch.path() / "in.txt").write(as_lines(problem.requirements));
  File::create(scratch.path() / "constraints.txt").write(as_lines(problem.constraints));
  // uv takes the versions in an existing output file as preferences.
  File::create(scratch.path() / "out.txt").write(preferences);

  IndexView view(universe);
  Outcome outcome;
  {
    Command command = uv.command(
        {"pip", "compile", "in.txt", "--constraints", "constraints.txt", "--output-file", "out.txt",
         "--no-header", "--no-annotate", "--no-python-downloads", "--cache-dir", "cache",
         "--python", interpreter, "--python-version", problem.runtime.python.number().str(),
         "--python-platform", problem.runtime.platform + "-unknown-linux-gnu"});
    const LocalServer server([&](const std::string& path) { return view.answer(path); },
                             available_resources().threads(24));
    Variables variables = command.variables.value_or(Variables{});
    std::erase_if(variables,
                  [](const auto& entry) { return lower(entry.first).ends_with("_proxy"); });
    variables["UV_DEFAULT_INDEX"] = server.url() + "simple/";
    variables["UV_HTTP_TIMEOUT"] = "86400";  // An answer may have to wait for a build.
    variables["UV_HTTP_RETRIES"] = "0";
    command.variables = variables;
    command.folder = scratch.path();
    outcome = run(command);
  }
  if (!outcome.ok()) {
    view.rethrow_failure();
    // For an error of its own, uv exits with 2.
    if (outcome.status != 1) {
      throw Error(Code::failure,
                  fmt::format("uv failed:\n{}",
                              indent(last_lines(
                                  replace_all(outcome.err, scratch.path().string(), "."), 20))),
                  "try the pinned uv: unset PROVISION_UV");
    }
    return Unsolvable{explanation(outcome.err, problem.manifest_name)};
  }
  Versions solution;
  for (const std::string& line : lines(read_file(scratch.path() / "out.txt"))) {
    const auto requirement = Requirement::parse(line);
    const auto version = requirement ? requirement->specifier.exact() : std::nullopt;
    if (requirement && version) solution[requirement->name] = *version;
  }
  return solution;
}

}  // namespace provision
