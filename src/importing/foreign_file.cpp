#include "importing/foreign_file.h"

#include "importing/readers.h"
#include "project/foreign_lock.h"
#include "project/python_wish.h"
#include "project/script.h"
#include "util/text_file.h"

namespace provision {
namespace {

constexpr const char* formats_hint =
    "give a pyproject.toml, requirements.txt, pixi.toml or environment.yml";

void read_toml_file(const fs::path& path, const std::string& text, Collector& collector) {
  const Toml root = parse_toml(text, path.string());
  if (root["workspace"] || root["pypi-dependencies"] || root["feature"] ||
      root["project"]["channels"]) {
    read_pixi(root, collector);
  } else if (root["project"] || root["tool"] || root["dependency-groups"]) {
    read_pyproject(root, collector);
  } else {
    throw Error(Code::usage,
                fmt::format("{} is neither a pixi.toml nor a pyproject.toml", path.string()),
                formats_hint);
  }
}

void read_python_version(Collector& collector) {
  const std::string file = collector.beside(".python-version");
  const PythonVersionFile stated = PythonVersionFile::read(file);
  if (stated.text.empty()) return;
  collector.limit_python(stated.version().empty() ? stated.text : stated.version().str(),
                         fmt::format("{}:{}", file, stated.line), collector.main());
}

Imported read_script(const fs::path& path, const ImportSettings& settings) {
  const auto metadata = ScriptMetadata::of(read_file(path, Manifest::most_bytes), path.string());
  if (!metadata)
    throw Error(Code::usage, fmt::format("{} has no `# /// script` block", path.string()),
                formats_hint);
  Collector collector(path, settings);
  read_pyproject(metadata->root, collector);
  return collector.finish();
}

bool holds_nothing(const Imported& imported) {
  return imported.requirements.empty() && imported.wheels.empty() && imported.editables.empty() &&
         imported.rows.empty() && imported.constraints.empty();
}

}  // namespace

bool is_script(const fs::path& path) {
  if (path.extension() == ".py") return true;
  const File file = File::open_read(path);
  return path.extension().empty() && file.size() >= 2 && file.read(0, 2) == "#!";
}

bool lists_dependencies(const fs::path& path) {
  if (path.filename() != "pyproject.toml") return true;
  const Toml root =
      parse_toml(decode_text(read_file(path, Manifest::most_bytes), path.string()), path.string());
  const Toml& project = root["project"];
  return !project["dependencies"].items.empty() || project["optional-dependencies"] ||
         root["dependency-groups"] || root["tool"]["pixi"] ||
         includes(project["dynamic"].strings(), "dependencies");
}

Imported read_foreign_file(const fs::path& path, const ImportSettings& settings) {
  if (!is_file(path))
    throw Error(Code::usage, fmt::format("{} does not exist", path.string()), formats_hint);
  const std::string extension = lower(path.extension().string());
  if (extension == ".lock" || glob_matches("pylock.*toml", path.filename())) {
    throw Error(Code::usage,
                fmt::format("{} is a lock, and not a list of what is wanted", path.string()),
                "import the file that it was made from; the versions of a uv.lock or pylock.toml "
                "beside that are kept");
  }
  if (is_script(path)) return read_script(path, settings);
  Collector collector(path, settings);
  const auto text = [&] {
    return decode_text(read_file(path, Manifest::most_bytes), path.string());
  };
  const bool is_toml = extension == ".toml";
  const bool is_yaml = extension == ".yml" || extension == ".yaml";
  if (is_toml) {
    read_toml_file(path, text(), collector);
  } else if (is_yaml) {
    read_conda(text(), collector);
  } else {
    read_requirements(RequirementsFile::load(path, settings.read), collector);
  }
  // pixi and conda state their own Python.
  if (settings.is_whole_project && !is_yaml && path.filename() != "pixi.toml")
    read_python_version(collector);
  const Strings locks = is_toml && path.filename() == "pixi.toml"
                            ? Strings{"pixi.lock", "uv.lock", "pylock.toml"}
                            : Strings{"uv.lock", "pylock.toml", "pixi.lock"};
  for (const std::string& name : locks) {
    const fs::path lock = collector.beside(name);
    if (!collector.result().lock.empty() || !is_file(lock)) continue;
    collector.use_lock(lock, ForeignLock::parse(read_file(lock, ForeignLock::most_bytes), lock));
  }
  Imported imported = collector.finish();
  if (is_toml && holds_nothing(imported) && imported.skipped.empty())
    imported.skipped.push_back(fmt::format("{}:1: it lists no dependencies", path.string()));
  if (!is_toml && !is_yaml && holds_nothing(imported)) {
    throw Error(Code::usage,
                fmt::format("{} holds no requirements{}", path.string(),
                            imported.skipped.empty() ? "" : ": " + imported.skipped[0]),
                formats_hint);
  }
  return imported;
}

}  // namespace provision
