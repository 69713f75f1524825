#include "importing/readers.h"
#include "spec/packages.h"

namespace provision {
namespace {

/// In conda "=1.11" and "1.11" allow every 1.11.x. Nothing if PEP 440 cannot say it.
std::optional<Specifier> specifier_of(const std::string& versions) {
  Strings clauses;
  for (const std::string& clause : words(replace_all(versions, " ", ""), ",")) {
    if (clause == "*" || clause == "=*") continue;
    const size_t digit = std::min(clause.find_first_not_of("<>=!~"), clause.size());
    const std::string comparison = clause.substr(0, digit);
    const bool is_starred = clause.ends_with('*');
    const std::string number = clause.substr(digit, clause.find_last_not_of(".*") + 1 - digit);
    const bool is_series = is_starred || (comparison != "==" && split(number, '.').size() < 3);
    if (comparison.empty() || comparison == "=" || comparison == "==") {
      clauses.push_back(fmt::format("=={}{}", number, is_series ? ".*" : ""));
    } else {
      clauses.push_back(comparison + number + (is_starred && comparison == "!=" ? ".*" : ""));
    }
  }
  return Specifier::parse(join(clauses, ","));
}

/// Of a build such as "py3.9_cuda11.7_cudnn8.5.0_0", "cuda120*" or "cpu_mkl*".
Backend backend_of_build(const std::string& build) {
  if (has(build, "cpu")) return Backend::cpu();
  const std::string rest = after(build, "cuda");
  const std::string number = rest.substr(0, rest.find_first_not_of("0123456789."));
  // Only PyTorch's own builds, which have the dot, are made for the same releases as its wheels.
  return Backend::cuda(has(number, ".") ? Version::of(number).prefix(2).str()
                                        : number.substr(0, 2));
}

/// The CUDA that a package stands for, if its version names one.
Backend backend_of_toolkit(const CondaPackage& package) {
  const std::string first = before(replace_all(package.versions, " ", ""), ",");
  const size_t digit = std::min(first.find_first_not_of("=~"), first.size());
  const Version version =
      Version::of(first.substr(digit, first.find_last_not_of(".*") + 1 - digit));
  if (version.empty()) return {};
  const bool has_same_releases = package.name == "pytorch-cuda" || package.name == "cudatoolkit";
  return Backend::cuda(
      version.prefix(has_same_releases && version.release.size() > 1 ? 2 : 1).str());
}

}  // namespace

void read_conda_package(const CondaPackage& package, const std::string& line, Section& section,
                        Collector& collector) {
  const std::string& name = package.name;
  const auto specifier = specifier_of(package.versions);
  const bool is_torch = includes(Strings{"pytorch", "pytorch-gpu", "pytorch-cpu"}, name);
  const bool is_toolkit = includes(Strings{"pytorch-cuda", "cudatoolkit", "cuda-version"}, name);
  if (name == "pip") {
    collector.skip(line, name, "the environment needs none; `provision add pip` gives it one");
  } else if (name == "cpuonly") {
    section.take_in({.toolkit = Backend::cpu(), .toolkit_line = line});
  } else if (is_toolkit && !backend_of_toolkit(package).empty()) {
    section.take_in({.toolkit = backend_of_toolkit(package), .toolkit_line = line});
  } else if (name != "python" && !is_torch && !is_torch_companion(name)) {
    const std::string requirement = name + specifier.value_or(Specifier{}).str();
    collector.skip(
        line, name,
        fmt::format("it is a conda package; if PyPI has the same, run `provision add {}`",
                    shell_quote(requirement)));
  } else if (!specifier) {
    collector.skip(line, name,
                   fmt::format("`{}` cannot be said as a Python requirement", package.versions));
  } else if (name == "python") {
    if (!specifier->empty()) collector.limit_python(specifier->str(), line, section);
  } else {
    collector.sections().has_conda_torch = true;
    section.take_in({.named_variant =
                         name == "pytorch-cpu" ? Backend::cpu() : backend_of_build(package.build)});
    collector.add({.name = is_torch ? "torch" : name, .specifier = *specifier}, {}, line, section);
  }
}

}  // namespace provision
