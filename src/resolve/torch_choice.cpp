#include "resolve/torch_choice.h"

#include "spec/torch.h"

namespace provision {
namespace {

class Chooser {
 public:
  Chooser(const TorchWish& wish, Catalog& catalog) : wish_(wish), catalog_(catalog) {}

  /// The best build whose variant refines `cuda`.
  std::optional<TorchChoice> choose(const std::string& cuda) {
    const std::vector<Release> main = matching(wish_.index.empty() ? "pypi" : wish_.index);
    const auto from_main = [&](const Release& release) -> std::optional<TorchChoice> {
      const std::string variant = variant_of(release);
      return variant_fits(release.version, variant, cuda)
                 ? std::optional(TorchChoice{release, variant})
                 : std::nullopt;
    };
    std::optional<TorchChoice> best = main.empty() ? std::nullopt : from_main(main[0]);
    if (best) return best;
    for (const std::string& variant : wish_.index.empty() ? folders(cuda) : Strings{}) {
      const std::string index = fmt::format(
          "pytorch/{}{}", has(wish_.key.torch, "dev") ? "nightly/" : "", variant_name(variant));
      const std::vector<Release> releases = matching(index);
      if (releases.empty() || !variant_fits(releases[0].version, variant, cuda)) continue;
      if (!best || rank(releases[0]) > rank(best->release)) best = {releases[0], variant};
      if (!wish_.key.torch.empty() && !wish_.key.torch_or_higher &&
          (main.empty() || rank(best->release) >= rank(main[0])))
        break;
    }
    for (const Release& release : main) {
      if (best && rank(release) < rank(best->release)) break;
      if (auto choice = from_main(release)) return choice;
    }
    return best;
  }

 private:
  std::pair<bool, Version> rank(const Release& release) const {
    return {wish_.preferred && release.version.without_local() == wish_.preferred->without_local(),
            release.version.without_local()};
  }

  std::vector<Release> matching(const std::string& index) {
    std::vector<Release> releases = catalog_.releases(index, "torch", wish_.filter);
    const Key& key = wish_.key;
    std::erase_if(releases, [&](const Release& release) {
      const Version version = release.version.without_local();
      const bool exact = Version::of(key.torch).release.size() >= 3 &&
                         version == Version::of(key.torch) && !key.torch_or_higher;
      const bool in_range = key.torch_or_higher ? version >= Version::of(key.torch)
                                                : refines(version.str(), key.torch);
      const auto allows = [&](const Specifier& specifier) {
        return specifier.allows(release.version) ||
               specifier.exact().value_or(Version{}).without_local() == version;
      };
      const bool usable = !version.is_prerelease() && (!release.file.yanked || rank(release).first);
      return release.sdist || !(exact || (in_range && usable)) || !all_of(wish_.specifiers, allows);
    });
    std::stable_sort(releases.begin(), releases.end(),
                     [&](const Release& a, const Release& b) { return rank(a) > rank(b); });
    return releases;
  }

  /// PyPI's files do not name their variant. The table knows it, or the dependencies show it.
  std::string variant_of(const Release& release) {
    std::string variant = key_of_torch(release.version.str()).cuda;
    if (variant.empty() && wish_.key.platform == "x86_64")
      variant = pypi_torch_variant(release.version);
    if (!variant.empty()) return variant;
    for (const Requirement& requirement : catalog_.metadata(release).requirements) {
      const bool runtime =
          requirement.name == "cuda-toolkit" || requirement.name.starts_with("nvidia-cuda-runtime");
      if (!runtime || !requirement.applies(marker_values(wish_.key.python, wish_.key.platform)))
        continue;
      const Strings numbers = words(requirement.specifier.str(), "=<>~,.");
      if (numbers.size() >= 2) return fmt::format("{}.{}", numbers[0], numbers[1]);
    }
    return "cpu";
  }

  bool variant_fits(const Version& version, const std::string& variant,
                    const std::string& cuda) const {
    const auto abi = torch_cxx11abi(version.without_local(), variant, wish_.key.platform);
    if (wish_.key.cxx11abi && abi && abi != wish_.key.cxx11abi) return false;
    if (cuda.empty()) return wish_.key.gpu.empty() || variant != "cpu";
    return refines(variant, cuda) || (cuda.starts_with("rocm") && refines(cuda, variant));
  }

  /// The PyTorch index's folders to look in, best first.
  Strings folders(const std::string& cuda) const {
    const bool open = cuda.empty() || all_digits(cuda);
    Strings known =
        wish_.key.torch_or_higher ? Strings{} : torch_cuda_variants(Version::of(wish_.key.torch));
    if (!open && !is_digit(cuda[0]))
      return Version::of(cuda.substr(3 + (cuda.starts_with("rocm") ? 1 : 0))).release.size() > 2
                 ? Strings{cuda, cuda.substr(0, cuda.rfind('.'))}
                 : Strings{cuda};
    // A known torch was never built with a CUDA that no torch was, so asking is no use.
    if (!open)
      return !known.empty() && wish_.any_cuda_minor && !includes(all_torch_cuda_variants(), cuda) &&
                     cuda < all_torch_cuda_variants().back()
                 ? Strings{}
                 : Strings{cuda};
    if (known.empty()) known = all_torch_cuda_variants();
    std::erase_if(known, [&](const std::string& variant) { return !refines(variant, cuda); });
    std::reverse(known.begin(), known.end());
    return known;
  }

  const TorchWish& wish_;
  Catalog& catalog_;
};

}  // namespace

TorchChoice choose_torch(const TorchWish& wish, Catalog& catalog) {
  Chooser chooser(wish, catalog);
  auto choice = chooser.choose(wish.key.cuda);
  if (!choice && wish.any_cuda_minor && wish.key.is_cuda() && has(wish.key.cuda, "."))
    choice = chooser.choose(before(wish.key.cuda, "."));
  if (choice) return *choice;
  Strings asked;
  for (const Specifier& specifier : wish.specifiers) {
    if (!specifier.empty()) add_unique(asked, "torch" + specifier.str());
  }
  Key build = wish.key;
  build.gpu = {};
  const Strings known = torch_cuda_variants(Version::of(wish.key.torch));
  throw Error(
      Code::incompatible,
      fmt::format("no index has a torch for {}{}", build.str(),
                  asked.empty() ? "" : fmt::format(" that satisfies {}", join(asked, " and "))),
      fmt::format("correct the key{}, or pin torch itself with `provision add URL`",
                  known.empty() ? ""
                                : fmt::format(" (torch {} is published for CUDA {})",
                                              wish.key.torch, join(known, ", "))));
}

}  // namespace provision
