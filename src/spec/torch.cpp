#include "spec/torch.h"

#include "spec/cuda.h"

namespace provision {
namespace {

struct Series {
  uint64_t minor;
  const char* variants;
  const char* pypi;
  uint64_t newest_python;
  /// From 2.15 on these are unconfirmed, and only say where to look.
  const char* rocm;

  Backends backends() const {
    Backends all;
    for (const std::string& version : words(variants)) all.push_back(Backend::cuda(version));
    return all;
  }
};

/// The one table of torch 2.x releases.
const std::vector<Series>& all_series() {
  static const std::vector<Series> table{{0, "11.7 11.8", "11.7", 11, "5.4.2"},
                                         {1, "11.8 12.1", "12.1", 11, "5.6"},
                                         {2, "11.8 12.1", "12.1", 12, "5.7"},
                                         {3, "11.8 12.1", "12.1", 12, "6.0"},
                                         {4, "11.8 12.1 12.4", "12.1", 12, "6.0 6.1"},
                                         {5, "11.8 12.1 12.4", "12.4", 13, "6.1 6.2"},
                                         {6, "11.8 12.4 12.6", "12.4", 13, "6.1 6.2.4"},
                                         {7, "11.8 12.6 12.8", "12.6", 13, "6.2.4 6.3"},
                                         {8, "12.6 12.8 12.9", "12.8", 13, "6.3 6.4"},
                                         {9, "12.6 12.8 12.9 13.0", "12.8", 14, "6.3 6.4"},
                                         {10, "12.6 12.8 12.9 13.0", "12.8", 14, "7.0 7.1"},
                                         {11, "12.6 12.8 12.9 13.0", "13.0", 14, "7.1 7.2"},
                                         {12, "12.6 12.9 13.0 13.2", "13.0", 14, "7.1 7.2"},
                                         {13, "12.6 12.9 13.0 13.2", "13.0", 15, "7.1 7.2"},
                                         {14, "12.6 13.0 13.2", "13.0", 15, "7.2 7.14"},
                                         {15, "13.2 13.4", "13.2", 15, "7.14 10.0"},
                                         {16, "13.2 13.4", "13.2", 15, "7.14 10.0 10.1"}};
  return table;
}

const Series* series_of(const Version& torch) {
  if (torch.part(0) != 2 || torch.release.size() < 2 || torch.part(1) >= all_series().size())
    return nullptr;
  return &all_series()[torch.part(1)];
}

/// Where accounts differ, it has the longer list, so that the binaries decide.
GpuCode rocm_torch_code(const Version& torch, const Backend& backend) {
  const Series* series = series_of(torch);
  if (series == nullptr || series->minor > 14 || torch.is_prerelease() ||
      !includes(words(series->rocm), backend.version().str()))
    return {};
  Strings targets = words("gfx908 gfx90a gfx942 gfx1030 gfx1100");
  const auto add_if = [&](bool holds, const char* more) {
    if (holds) append(targets, words(more));
  };
  add_if(!has_rocm_packages(backend), "gfx900 gfx906");
  add_if(backend.version() >= Version::of("6.1"), "gfx1101");
  add_if(series->minor >= 7, "gfx1102 gfx1200 gfx1201");
  add_if(series->minor >= 10, "gfx950 gfx1150 gfx1151");
  add_if(series->minor >= 13, "gfx1103");
  add_if(has_rocm_packages(backend), "gfx1250");
  return {to_archs(targets)};
}

}  // namespace

Strings known_torch_series() {
  Strings names;
  for (const Series& series : all_series()) names.push_back("2." + std::to_string(series.minor));
  return names;
}

Backends torch_cuda_variants(const Version& torch) {
  const Series* series = series_of(torch);
  return series == nullptr ? Backends{} : series->backends();
}

Backends all_torch_cuda_variants() {
  Backends variants;
  for (const Series& series : all_series()) append(variants, series.backends());
  sort_unique(variants);
  return variants;
}

Backends torch_rocm_variants(const Version& torch) {
  const Series* own = series_of(torch);
  Backends variants;
  for (const Series& series : all_series()) {
    if (own != nullptr && own != &series) continue;
    for (const std::string& version : words(series.rocm))
      add_unique(variants, Backend::rocm(version));
  }
  std::ranges::sort(variants, std::greater(), &Backend::version);
  return variants;
}

bool has_rocm_packages(const Backend& variant) {
  return variant.is_rocm() && variant.version() >= Version::of("7.14");
}

bool some_rocm_torch_serves(const Arch& gpu) {
  return std::ranges::any_of(known_torch_series(), [&](const std::string& series) {
    const Version torch = Version::of(series);
    return std::ranges::any_of(torch_rocm_variants(torch), [&](const Backend& variant) {
      return rocm_torch_code(torch, variant).runs_on(gpu);
    });
  });
}

Backend pypi_torch_variant(const Version& torch) {
  // These bundle CUDA, so their requirements do not show it.
  if (torch >= Version::of("1.5") && torch < Version::of("1.13")) return Backend::cuda("10.2");
  const Series* series = series_of(torch);
  return series == nullptr ? Backend() : Backend::cuda(series->pypi);
}

std::optional<bool> torch_cxx11abi(const Version& torch, const Backend& backend,
                                   std::string_view platform) {
  if (torch.empty() || torch.is_prerelease() || is_ngc_release(torch)) return std::nullopt;
  if (torch >= Version::of("2.7")) return true;
  if (torch < Version::of("2.6"))
    return platform == "aarch64" ? std::nullopt : std::optional(false);
  // 2.6 made the change, for some of its builds.
  if (platform == "aarch64" || backend == Backend::cuda("12.6") || backend == Backend::xpu() ||
      refines(backend, Backend::rocm("6.2")))
    return true;
  if (backend.empty() || backend == Backend::cuda("12") || refines(Backend::rocm("6"), backend))
    return std::nullopt;
  return false;
}

GpuCode torch_gpu_code(const Version& torch, const Backend& backend, std::string_view platform) {
  if (backend.is_rocm()) return rocm_torch_code(torch, backend);
  const Series* series = series_of(torch);
  if (series == nullptr || series->minor < 4 || torch.is_prerelease() ||
      !includes(series->backends(), backend))
    return {};
  const std::string& cuda = backend.str();
  const uint64_t minor = series->minor;
  const auto code = [](const char* list) { return GpuCode{to_archs(words(list))}; };
  if (platform == "aarch64") {
    if (minor < 9) return {};
    if (cuda.starts_with("13")) return code("80 90 100 110 120");
    return code(cuda == "12.6" ? "80 90" : "80 90 100 120");
  }
  if (cuda == "11.8") return code("37 50 60 70 75 80 86 90");
  if (Version::of(cuda) <= Version::of("12.6")) return code("50 60 70 75 80 86 90");
  if (cuda == "12.9" && minor <= 10) return {};
  return code(cuda == "12.8" && minor >= 8 && minor <= 10 ? "70 75 80 86 90 100 120"
                                                          : "75 80 86 90 100 120");
}

Backends cuda_majors() {
  Backends majors;
  for (const Backend& variant : all_torch_cuda_variants()) add_unique(majors, variant.shortened(1));
  std::ranges::reverse(majors);
  return majors;
}

bool torch_may_run_on(const Version& torch, const Backend& backend, std::string_view platform,
                      const Arch& gpu) {
  if (!backend.serves(gpu) || cuda_has_dropped(backend.is_cuda() ? backend.str() : "", gpu))
    return false;
  const GpuCode code = torch_gpu_code(torch, backend, platform);
  if (!code.empty()) return code.runs_on(gpu);
  if (!backend.is_cuda()) return true;
  // No CUDA before 12.8 can compile for Blackwell.
  return gpu.number < 100 || backend == backend.shortened(1) ||
         backend.version() >= Version::of("12.8");
}

bool torch_is_plausible(const Version& torch, const Backend& backend, const PythonVersion& python) {
  const Version toolkit = backend.is_cuda() ? backend.version() : Version{};
  const Version interpreter = python.number();
  if (torch.part(0) == 1) {
    return torch.part(1) <= 13 && torch.part(2) <= 2 && toolkit.part(0) <= 11 &&
           interpreter.part(1) <= 11 &&
           (torch.part(1) >= 7 || (toolkit.part(0) <= 10 && interpreter.part(1) <= 8));
  }
  if (torch.part(0) != 2 || torch.part(1) > 30 || torch.part(2) > 3) return false;
  const Series* known = series_of(torch);
  const Series& series = known == nullptr ? all_series().back() : *known;
  if (known != nullptr && interpreter.part(1) > series.newest_python) return false;
  if (torch.part(1) >= 9 && !interpreter.empty() && interpreter.part(1) < 10) return false;
  if (toolkit.empty()) return true;
  // Extensions are often built with a toolkit a little newer than torch's own.
  const Strings variants = words(series.variants);
  const Version first = Version::of(variants.front());
  const Version last = Version::of(variants.back());
  if (toolkit.release.size() == 1)
    return toolkit.part(0) >= first.part(0) &&
           (known == nullptr || toolkit.part(0) <= last.part(0));
  // Any minor of one CUDA major can build for the others.
  return (toolkit >= first || (toolkit.part(0) == first.part(0) && first.part(0) >= 13)) &&
         (known == nullptr || toolkit.part(0) < last.part(0) ||
          (toolkit.part(0) == last.part(0) && toolkit.part(1) <= last.part(1) + 3));
}

bool is_ngc_release(const Version& torch) {
  return torch.part(0) >= 19;
}

bool torch_needs_cxx20(const Version& torch) {
  return !is_ngc_release(torch) && torch.prefix(2) >= Version::of("2.14");
}

}  // namespace provision
