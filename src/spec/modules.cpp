#include "spec/modules.h"

#include "spec/packages.h"

namespace provision {
namespace {

const std::map<std::string, std::string>& build_packages() {
  static const std::map<std::string, std::string> packages{
      {"_bz2", "libbz2-dev"},         {"_ctypes", "libffi-dev"}, {"_lzma", "liblzma-dev"},
      {"_sqlite3", "libsqlite3-dev"}, {"_ssl", "libssl-dev"},    {"zlib", "zlib1g-dev"}};
  return packages;
}

}  // namespace

bool may_supply(const std::string& package, const std::string& module) {
  const std::string dotted = lower(module);
  const std::string top = before(dotted, ".");
  const std::string plain = replace_all(package, "-", "_");
  // onnxruntime-gpu has `onnxruntime`, and protobuf has `google.protobuf`.
  return includes(likely_modules(package), top) || plain.starts_with(top + "_") ||
         includes(split(dotted, '.'), plain) ||
         (!package_of_module(top).empty() && package.starts_with(package_of_module(top)));
}

std::string customary_supplier(const std::string& module) {
  if (module == "pkg_resources" || module == "distutils") return "setuptools";
  if (module == "yaml") return "pyyaml";
  const Strings same_name = words(
      "setuptools pip wheel packaging six requests typing_extensions importlib_metadata numpy "
      "scipy pytz tqdm click");
  return includes(same_name, module) ? replace_all(module, "_", "-") : "";
}

std::string supplier_for_builds(const std::string& module) {
  if (module == "pkg_resources") return "setuptools<81";
  if (module == "Cython" || module == "pybind11" || module == "psutil") return lower(module);
  return customary_supplier(module);
}

bool is_always_expected(const std::string& package) {
  return package == "setuptools";
}

const Strings& optional_python_modules() {
  static const Strings modules = each_of(std::views::keys(build_packages()), std::identity());
  return modules;
}

bool is_optional_in_python(const std::string& module) {
  return build_packages().contains(module);
}

std::string build_package_of(const std::string& module) {
  return is_optional_in_python(module) ? build_packages().at(module) : "";
}

std::string last_python_with(const std::string& module, const PythonVersion& python) {
  const std::map<std::string, std::string> removed_after{
      {"3.11", "asynchat asyncore imp smtpd"},
      {"3.12",
       "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap nis nntplib ossaudiodev pipes "
       "sndhdr spwd sunau telnetlib uu xdrlib"}};
  for (const auto& [last, modules] : removed_after) {
    if (includes(words(modules), module) && Version::of(python.number().str()) > Version::of(last))
      return last;
  }
  return "";
}

bool is_public_submodule(const std::string& name) {
  const Strings for_developers =
      words("testing conftest benchmark example demo demos scripts bin vendor third_party");
  return !name.starts_with('_') && !name.starts_with("test_") && !is_stray_module(name) &&
         !includes(for_developers, name);
}

}  // namespace provision
