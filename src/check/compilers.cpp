#include "check/compilers.h"

#include "binary/package_code.h"
#include "host/host.h"
#include "host/toolkit.h"
#include "net/secrets.h"
#include "spec/kernels.h"
#include "spec/packages.h"

namespace provision {
namespace {

using CannotCompile = cause::CannotCompile;

bool ships_kernels_to_compile(const CheckedPackage& package) {
  const auto count = [&](std::string_view suffix) {
    return std::ranges::count_if(
        *package.files, [&](const FileEntry& file) { return file.path.ends_with(suffix); });
  };
  // A large package with a few such files, as transformers is, has them for optional parts. One
  // with GPU code of its own has only left its sources in the wheel.
  constexpr int most_modules_for_each = 20;
  const auto sources = count(".cu");
  if (sources == 0 || count(".py") > sources * most_modules_for_each ||
      !package.binaries.all_targets().empty() || is_cuda_package(package.name))
    return false;
  const CheckHost anywhere;
  PackageCode code(package, anywhere);
  if (code.mentions("nvrtc")) return false;
  return code.mentions("nvcc") || code.mentions("load_inline") ||
         (code.mentions("cpp_extension") && code.mentions("load("));
}

bool calls_ninja(const CheckedPackage& package) {
  const KernelFacts& facts = KernelFacts::of(package.name);
  if (!facts.name.empty()) return facts.uses_ninja;
  const CheckHost anywhere;
  PackageCode code(package, anywhere);
  return code.mentions("cpp_extension") || code.mentions("ninja");
}

/// The major version of the installed torch's CUDA, or its other backend.
Backend backend_of_torch_among(const std::vector<CheckedPackage>& packages) {
  const CheckedPackage* package = find_named(packages, "torch");
  const auto torch = package == nullptr ? std::nullopt : find_torch({package->root});
  return torch ? torch->key.backend.shortened(1) : Backend();
}

std::vector<const CheckedPackage*> compiling_among(const std::vector<CheckedPackage>& packages,
                                                   bool has_gpu) {
  if (!has_gpu || backend_of_torch_among(packages).excludes_cuda()) return {};
  std::vector<const CheckedPackage*> found;
  for (const CheckedPackage& package : packages) {
    if (package.judged && compiles_at_first_use(package)) found.push_back(&package);
  }
  return found;
}

}  // namespace

fs::path toolkit_home_for(const PackageVersions& packages, const Environment& environment,
                          const CheckPolicy& policy) {
  const Version release = toolkit_release_among(packages);
  const bool is_meant = policy.nvcc == Nvcc::always || has_toolkit_headers(packages) ||
                        std::ranges::any_of(policy.required, is_nvcc_package);
  if (release.empty() || policy.nvcc == Nvcc::never || !is_meant) return {};
  return environment.platlib / toolkit_folder(release);
}

bool compiles_at_first_use(const CheckedPackage& package) {
  const KernelFacts& facts = KernelFacts::of(package.name);
  if (facts.compiles == KernelFacts::Compiles::never) return ships_kernels_to_compile(package);
  return facts.compiles_at_first_use(package.pinned || !package.binaries.all_targets().empty());
}

bool expects_gpu(const Root& root, const GpuHost& gpu) {
  return root.is_image() || !gpu.gpus.empty();
}

bool has_headers(const Python& python) {
  const auto include = python.paths.find("include");
  return include == python.paths.end() || is_allowed(include->second / "Python.h", Use::read);
}

std::optional<CannotCompile> lack_of_host_compiler(const Variables& variables,
                                                   const fs::path& header, const Root& root) {
  if (cxx_compiler_in(variables, root).empty()) return CannotCompile{CannotCompile::Lack::compiler};
  const int newest = newest_gcc_in(header);
  const int gcc = newest == 0 ? 0 : gcc_for_nvcc(variables, root);
  if (gcc <= newest) return std::nullopt;
  return CannotCompile{CannotCompile::Lack::older_compiler, std::to_string(gcc),
                       std::to_string(newest)};
}

Compilers::Compilers(const Environment& environment)
    : root_(environment.root),
      variables_(environment.activated()),
      home_(Toolkit::home_for(variables_, root_)),
      is_own_(home_ == environment.toolkit_home()),
      python_(environment.python.version.number().str()),
      has_python_headers_(has_headers(environment.python)) {
  remove_secrets(variables_);
}

std::string Compilers::digest() const {
  const auto mark = [](const fs::path& program) {
    return program.string() + (is_allowed(program, Use::run) ? change_mark(program) : "");
  };
  // What the environment holds is covered by its packages, and may not be there yet.
  std::string text = is_own_ ? "own" : mark(home_ / "bin/nvcc");
  for (const char* name : {"CC", "CXX", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"})
    text += " " + value_in(variables_, name);
  return text + mark(cxx_compiler_in(variables_)) + (find_program("ninja").empty() ? "" : " ninja");
}

std::vector<CannotCompile> Compilers::lacks_of_toolkit(
    const std::vector<CheckedPackage>& packages) const {
  using Lack = CannotCompile::Lack;
  std::vector<CannotCompile> lacks;
  fs::path header = home_ / host_config_header;
  if (is_own_) {
    const std::string path =
        fmt::format("nvidia/{}/{}", home_.filename().string(), host_config_header);
    for (const CheckedPackage& package : packages) {
      if (is_compiler_part(package.name) && is_file(package.root / path))
        header = package.root / path;
    }
  } else if (const auto toolkit = Toolkit::at(home_, root_)) {
    const std::string wanted = backend_of_torch_among(packages).str();
    if (all_digits(wanted) && toolkit->release.prefix(1).str() != wanted)
      return {{Lack::matching_nvcc, home_, wanted}};
  } else {
    const bool is_installed = std::ranges::any_of(
        packages, [](const CheckedPackage& package) { return is_nvcc_package(package.name); });
    const fs::path named = Toolkit::named_in(variables_);
    lacks.push_back({is_installed && named.empty() ? Lack::reach : Lack::nvcc, named});
  }

  if (const auto lack = lack_of_host_compiler(variables_, header, root_)) lacks.push_back(*lack);
  return lacks;
}

bool Compilers::are_needed_by(const std::vector<CheckedPackage>& packages,
                              const GpuHost& gpu) const {
  return !compiling_among(packages, expects_gpu(root_, gpu)).empty() ||
         (is_own_ && !gpu.gpus.empty());
}

Findings Compilers::findings(const std::vector<CheckedPackage>& packages,
                             const GpuHost& gpu) const {
  using Lack = CannotCompile::Lack;
  const std::vector<const CheckedPackage*> compiling =
      compiling_among(packages, expects_gpu(root_, gpu));
  if (compiling.empty()) return {};

  Findings found;
  // A machine can get a compiler later, and an image cannot.
  const bool is_for_good = root_.is_image() && std::ranges::none_of(packages, is_prebuilt_kernels,
                                                                    &CheckedPackage::name);
  const auto add = [&](const CheckedPackage* package, const CannotCompile& lack) {
    const bool is_certain = is_for_good && lack.is_of_the_system() &&
                            KernelFacts::of(package->name).compiles != KernelFacts::Compiles::never;
    found.push_back({package->name, "", lack,
                     is_certain ? Finding::Severity::broken : Finding::Severity::doubtful});
  };
  for (const CannotCompile& lack : lacks_of_toolkit(packages)) add(compiling[0], lack);
  const auto with_ninja = std::ranges::find_if(
      compiling, [](const CheckedPackage* package) { return calls_ninja(*package); });
  if (with_ninja == compiling.end()) return found;
  if (find_named(packages, "ninja") == nullptr &&
      root_.find_program("ninja", variables_.at("PATH")).empty())
    add(*with_ninja, {Lack::ninja});
  if (!has_python_headers_) add(*with_ninja, {Lack::python_headers, "", python_});
  return found;
}

Findings Compilers::try_kernel(const std::vector<CheckedPackage>& packages, const GpuHost& gpu,
                               const fs::path& scratch, Strings& tried) const {
  const std::vector<const CheckedPackage*> compiling =
      compiling_among(packages, expects_gpu(root_, gpu));
  const auto nvcc = std::ranges::find_if(packages, is_nvcc_package, &CheckedPackage::name);
  if (compiling.empty() && (!is_own_ || nvcc == packages.end() || !nvcc->judged)) return {};
  const std::string& subject = compiling.empty() ? nvcc->name : compiling[0]->name;
  if (const std::vector<CannotCompile> lacks = lacks_of_toolkit(packages); !lacks.empty()) {
    const bool may_do_without =
        compiling.empty() ||
        std::ranges::any_of(packages, is_prebuilt_kernels, &CheckedPackage::name);
    return {{subject, "", lacks[0],
             may_do_without ? Finding::Severity::doubtful : Finding::Severity::broken}};
  }

  const GpuCode code{gpu.archs()};
  if (const auto error = Toolkit{home_}.try_kernel(code.native, variables_, scratch))
    return {{subject, "", CannotCompile{CannotCompile::Lack::unknown, *error}}};
  tried.push_back(fmt::format("nvcc compiles and links a kernel for {}", code.describe()));
  return {};
}

}  // namespace provision
