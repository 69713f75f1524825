#include "binary/import_text.h"

#include <fmt/format.h>

#include "spec/libraries.h"
#include "spec/modules.h"

namespace provision {
namespace {

using Lack = cause::ImportFailed::Lack;

std::string fix_by_versions(const cause::ImportFailed& failure, bool has_manifest) {
  if (failure.provider.empty())
    return fmt::format("mend what the error names, or use another version of {}", failure.importer);
  return fmt::format("{} a version of {} that {} works with, or another version of {}",
                     has_manifest ? "allow" : "install", failure.provider, failure.importer_label,
                     failure.importer);
}

}  // namespace

std::string describe_cause(const cause::ImportFailed& failure) {
  const std::string needs = fmt::format("{} needs {}", failure.importer_label, failure.missing);
  switch (failure.lack) {
    case Lack::name:
      return fmt::format("{}, which {} does not have", needs, failure.provider_label);
    case Lack::package:
      return needs + ", and requires no package that has it";
    case Lack::requirement:
      return fmt::format("{}, and {} is not installed", needs, failure.provider);
    case Lack::standard_module:
      return needs + (failure.last_python.empty() ? ", which this Python was built without"
                                                  : ", which Python no longer has");
    case Lack::library:
      return needs + ", which no package supplies";
    case Lack::system:
      if (!failure.missing.empty()) return needs + ", which this machine does not have";
      return failure.importer_label + " needs something that this machine does not have";
    case Lack::unknown:
      break;
  }
  return fmt::format("{} fails with {}{}", failure.importer_label, failure.error_type,
                     failure.provider.empty() ? "" : " beside " + failure.provider_label);
}

std::string describe_failure(const cause::ImportFailed& failure) {
  return fmt::format("fails on `import {}`{}: {}\n{}", failure.module,
                     failure.is_clash ? " once the other packages are imported" : "",
                     describe_cause(failure), indent(join(failure.errors, "\n")));
}

std::string way_to_a_python_with(const Strings& modules) {
  Strings packages = each_of(modules, build_package_of);
  std::erase(packages, "");
  if (packages.empty())
    return "install the system package that has it, or make the environment with another Python";
  return fmt::format(
      "make the environment with another Python, such as one from `uv python install`, or build "
      "this one again after `apt-get install {}`",
      join(packages, " "));
}

std::string fix_for(const cause::ImportFailed& failure, bool has_manifest) {
  if (failure.is_clash)
    return fmt::format("import {} first, or in a process of its own", failure.module);
  const std::string name = failure.provider.empty() ? "the package that has it" : failure.provider;
  switch (failure.lack) {
    case Lack::package:
      return has_manifest ? fmt::format("add {} with `provision add`", name) : "install " + name;
    case Lack::requirement:
      return has_manifest ? fmt::format("the manifest leaves {} out, so let it in", name)
                          : "install " + name;
    case Lack::standard_module:
      if (failure.last_python.empty()) return way_to_a_python_with({before(failure.missing, ".")});
      return fmt::format("use Python {}, or a newer {}", failure.last_python, failure.importer);
    case Lack::library:
      return fmt::format("use a build of {} for this torch and CUDA", failure.importer);
    case Lack::system:
      if (const std::string package = system_package_of(failure.missing).package; !package.empty())
        return fmt::format("install it, on Debian or Ubuntu with `apt-get install {}`", package);
      return "install the system package that has it";
    case Lack::name:
    case Lack::unknown:
      break;
  }
  return fix_by_versions(failure, has_manifest);
}

}  // namespace provision
