#include "project/source_tree.h"

#include "spec/url.h"
#include "util/error.h"
#include "util/hash.h"
#include "util/text_file.h"
#include "util/toml.h"

namespace provision {
namespace {

std::string text_in(const fs::path& path) {
  return is_file(path) ? replace_all(read_file(path), "\r", "") : "";
}

Requirements requirements_in(const Toml& list, const std::string& file) {
  Requirements requirements;
  for (const Toml& item : list.items) {
    const auto requirement = Requirement::parse(item.text);
    if (!requirement)
      throw Error(
          Code::usage,
          fmt::format("{}:{}: `{}` is not a requirement", file, item.line, redact_urls(item.text)),
          "write it as PEP 508 has it");
    requirements.push_back(*requirement);
  }
  return requirements;
}

/// With an empty version if that is dynamic.
std::optional<Metadata> static_metadata(const Toml& project, const std::string& file) {
  const Strings dynamic = project["dynamic"].strings();
  if (!is_valid_name(project["name"].text) || includes(dynamic, "dependencies") ||
      includes(dynamic, "optional-dependencies"))
    return std::nullopt;
  Metadata metadata{normalize_name(project["name"].text),
                    Version::of(project["version"].text).str(), project["requires-python"].text,
                    requirements_in(project["dependencies"], file)};
  for (const Toml& extra : project["optional-dependencies"].items) {
    metadata.extras.push_back(normalize_name(extra.name));
    const std::string condition = fmt::format("extra == \"{}\"", metadata.extras.back());
    for (Requirement& requirement : requirements_in(extra, file)) {
      requirement.marker = requirement.marker.empty()
                               ? condition
                               : fmt::format("({}) and {}", requirement.marker, condition);
      metadata.requirements.push_back(std::move(requirement));
    }
  }
  return metadata;
}

std::optional<Metadata> sdist_metadata(const fs::path& folder) {
  const std::string text = text_in(folder / "PKG-INFO");
  const Headers headers(text);
  const auto is_dependency = [](const std::string& field) {
    return lower(field) == "requires-dist" || lower(field) == "provides-extra";
  };
  if (Version::of(headers.first("metadata-version")) < Version::of("2.2") ||
      std::ranges::any_of(headers.all("dynamic"), is_dependency))
    return std::nullopt;
  return Metadata::parse(text);
}

bool is_import_of_torch(const std::string& line) {
  const Strings parts = words(line, " \t,.;");
  return has(line, "import torch") || has(line, "from torch") ||
         (!parts.empty() && parts[0] == "import" && includes(parts, "torch"));
}

/// The files that a backend usually reads dependencies from.
std::string dependency_files(const fs::path& folder, const Toml& settings) {
  Strings names{"pyproject.toml", "setup.py", "setup.cfg"};
  for (const std::string& name : list_folder(folder)) {
    if (glob_matches("*req*.txt", name) || glob_matches("*req*.in", name)) names.push_back(name);
  }
  for (const std::string& name : list_files(folder / "requirements"))
    names.push_back("requirements/" + name);
  const Toml& dynamic = settings["tool"]["setuptools"]["dynamic"];
  append(names, dynamic["dependencies"]["file"].strings());
  for (const Toml& extra : dynamic["optional-dependencies"].items)
    append(names, extra["file"].strings());
  std::string contents;
  for (const std::string& name : names) contents += sha256_of(text_in(folder / name));
  return contents;
}

}  // namespace

bool CodeTree::is_at(const fs::path& folder) {
  return is_file(folder / "pyproject.toml") || is_file(folder / "setup.py") ||
         is_file(folder / "setup.cfg");
}

CodeTree CodeTree::read(const fs::path& folder, const std::string& name) {
  if (!is_at(folder)) {
    throw Error(
        Code::usage,
        fmt::format("{} is not a Python project: it has no pyproject.toml or setup.py", name),
        "correct the path, or for a repository add #subdirectory=");
  }
  const std::string file = fmt::format("{}/pyproject.toml", name);
  const Toml settings =
      parse_toml(decode_text(read_if_present(folder / "pyproject.toml").value_or(""), file), file);
  const Toml& system = settings["build-system"];
  CodeTree tree{.folder = folder,
                .backend_path = system["backend-path"].strings(),
                .build_requirements = requirements_in(system["requires"], file)};
  if (system["build-backend"]) tree.backend = system["build-backend"].text;
  if (tree.backend.starts_with("setuptools") &&
      find_named(tree.build_requirements, "setuptools") == nullptr)
    tree.build_requirements.push_back({"setuptools"});
  const std::string files = dependency_files(folder, settings);
  tree.setup_digest = sha256_of(files);
  tree.dependency_digest = tree.setup_digest;
  if (auto stated = static_metadata(settings["project"], file)) {
    if (!stated->version.empty()) tree.metadata = stated;
    stated->version.clear();
    Strings sorted = lines(stated->str());
    sort_unique(sorted);
    tree.dependency_digest = sha256_of(join(sorted, "\n"));
  }
  if (!tree.metadata) tree.metadata = sdist_metadata(folder);
  const std::string setup = text_in(folder / "setup.py");
  tree.imports_torch = std::ranges::any_of(lines(setup), is_import_of_torch) ||
                       find_named(tree.build_requirements, "torch") != nullptr;
  tree.states_old_standard = has(setup, "c++17") || has(setup, "c++14");
  return tree;
}

CodeTree::Cuda CodeTree::cuda() const {
  if (compiles_cuda()) return Cuda::compiled;
  for (const char* file : {"setup.py", "pyproject.toml", "CMakeLists.txt", "meson.build"}) {
    const std::string text = lower(text_in(folder / file));
    if (has(text, "cuda") || has(text, "nvcc")) return Cuda::named;
  }
  return Cuda::none;
}

bool CodeTree::has_compiled_code() const {
  const Strings endings = words(".c .cc .cpp .cxx .pyx .f90 .rs");
  return std::ranges::any_of(list_files(folder), [&](const std::string& path) {
    return includes(endings, fs::path(path).extension().native());
  });
}

bool CodeTree::compiles_cuda() const {
  const std::string setup = text_in(folder / "setup.py");
  if (has(setup, "CUDAExtension")) return true;
  const std::string cmake = text_in(folder / "CMakeLists.txt");
  const bool declared = std::ranges::any_of(lines(cmake), [](const std::string& line) {
    return (line.starts_with("project(") || line.starts_with("enable_language(")) &&
           has(line, "CUDA");
  });
  return (declared || has(setup, "nvcc")) &&
         std::ranges::any_of(list_files(folder),
                             [](const std::string& path) { return path.ends_with(".cu"); });
}

}  // namespace provision
