#include "solve/prebuilt_kernels.h"

#include "solve/additions.h"
#include "spec/kernels.h"

namespace provision {
namespace {

/// Of the packages that hold one target's kernels, the closest to a GPU. Empty if none serves it.
std::string provider_for(const Arch& gpu, const Strings& providers, const std::string& start) {
  std::optional<Arch> best;
  for (const std::string& provider : providers) {
    const auto arch = Arch::parse(after(provider, start));
    if (arch && arch->runs_on(gpu) && (!best || arch->number > best->number)) best = arch;
  }
  return best ? start + best->str() : "";
}

class KernelLocker {
 public:
  KernelLocker(const LockedRow& row, const LockedPackage& user,
               const KernelFacts::Prebuilt& prebuilt,
               const std::vector<const LockedRow*>& precedents, const LockServices& services)
      : row_(row),
        version_(lenient_version(user.version).without_local()),
        prebuilt_(prebuilt),
        precedents_(precedents),
        services_(services) {}

  /// Adds to `unserved` the GPUs for which there are none.
  std::vector<LockedPackage> lock(const Archs& gpus, Archs& unserved) const {
    for (const LockedRow* precedent : precedents_) {
      if (auto kept = kept_from(*precedent, gpus); !kept.empty()) return kept;
    }
    const std::optional<ListedBuild> common = find(prebuilt_.for_all, {});
    if (!common) {
      unserved = gpus;
      return {};
    }
    // It requires every GPU's, of which only some are wanted.
    const Strings providers = providers_among(each_of(
        services_.index_client.metadata(release_of(prebuilt_.for_all, *common)).requirements,
        &Requirement::name));
    std::vector<LockedPackage> parts;
    const auto take = [&](const std::string& name, const Backend& label) {
      if (find_named(parts, name) != nullptr) return true;
      const std::optional<ListedBuild> build = name.empty() ? std::nullopt : find(name, label);
      if (build) parts.push_back(entry_for(name, *build));
      return build.has_value();
    };
    for (const Arch& gpu : gpus) {
      if (!providers.empty() &&
          !take(provider_for(gpu, providers, prebuilt_.for_each), common->backend))
        unserved.push_back(gpu);
      if (const auto more = prebuilt_.by_major.find(gpu.number / 10);
          more != prebuilt_.by_major.end())
        take(more->second, {});
    }
    if (unserved != gpus) parts.push_back(entry_for(prebuilt_.for_all, *common));
    return parts;
  }

 private:
  Strings providers_among(const Strings& names) const {
    return those(names,
                 [&](const std::string& name) { return name.starts_with(prebuilt_.for_each); });
  }

  /// None unless it has all that is wanted, so that no source need be asked.
  std::vector<LockedPackage> kept_from(const LockedRow& precedent, const Archs& gpus) const {
    const std::vector<LockedPackage> old =
        those(precedent.packages, [&](const LockedPackage& each) {
          return prebuilt_.has_part(each.name) && !each.pinned() && each.origin.is_url() &&
                 lenient_version(each.version).without_local() == version_;
        });
    if (precedent.key.backend != row_.key.backend || precedent.key.python != row_.key.python ||
        precedent.key.platform != row_.key.platform)
      return {};
    const Strings providers = providers_among(each_of(old, &LockedPackage::name));
    Strings wanted{prebuilt_.for_all};
    for (const Arch& gpu : gpus) {
      if (!providers.empty()) add_unique(wanted, provider_for(gpu, providers, prebuilt_.for_each));
      if (prebuilt_.by_major.contains(gpu.number / 10))
        add_unique(wanted, prebuilt_.by_major.at(gpu.number / 10));
    }
    std::vector<LockedPackage> kept =
        those(old, [&](const LockedPackage& each) { return includes(wanted, each.name); });
    return kept.size() == wanted.size() ? kept : std::vector<LockedPackage>{};
  }

  /// With no `label`, the build for the newest CUDA that is not beyond the row's.
  std::optional<ListedBuild> find(const std::string& name, const Backend& label) const {
    const Backend& cuda = row_.key.backend;
    for (const ListedBuild& build : services_.list_builds({name,
                                                           prebuilt_.sources,
                                                           {cuda.shortened(1)},
                                                           row_.key,
                                                           "set kernels = []",
                                                           version_})) {
      const bool suits =
          build.backend.empty() ||
          (agree(build.backend, cuda) &&
           (refines(build.backend, cuda) || build.backend.version() <= cuda.version()));
      if (build.version == version_ && (label.empty() ? suits : build.backend == label))
        return build;
    }
    return std::nullopt;
  }

  static Release release_of(const std::string& name, const ListedBuild& build) {
    const auto wheel = WheelName::parse(build.file.name);
    return {name, wheel ? lenient_version(wheel->version) : build.version, {}, build.file};
  }

  /// A locked file stays, with its hash, even if the source now has other bytes under its name.
  LockedPackage entry_for(const std::string& name, const ListedBuild& build) const {
    const Origin origin = Origin::at_url(build.file.url.stored());
    for (const LockedRow* precedent : precedents_) {
      const LockedPackage* old = find_named(precedent->packages, name);
      if (old != nullptr && old->origin == origin && !old->pinned()) return *old;
    }
    LockedPackage package = services_.index_client.lock_entry(release_of(name, build));
    package.origin = origin;
    return package;
  }

  const LockedRow& row_;
  Version version_;
  const KernelFacts::Prebuilt& prebuilt_;
  const std::vector<const LockedRow*>& precedents_;
  const LockServices& services_;
};

}  // namespace

std::vector<LockedPackage> add_prebuilt_kernels(LockedRow& row, const Archs& gpus,
                                                const std::vector<const LockedRow*>& precedents,
                                                const LockServices& services) {
  const Archs own =
      those(gpus, [&](const Arch& gpu) { return row.key.gpu.empty() || row.key.gpu.runs_on(gpu); });
  std::vector<LockedPackage> added;
  if (own.empty() || !row.key.backend.is_cuda()) return added;
  for (const KernelFacts& facts : KernelFacts::all()) {
    const LockedPackage* user = find_named(row.packages, facts.name);
    // Whoever has chosen these kernels by hand keeps that choice.
    if (!facts.prebuilt || user == nullptr ||
        find_named(row.packages, facts.prebuilt->for_all) != nullptr)
      continue;
    Archs unserved;
    std::vector<LockedPackage> parts =
        KernelLocker(row, *user, *facts.prebuilt, precedents, services).lock(own, unserved);
    if (!unserved.empty()) {
      services.reporter.get().warn(fmt::format(
          "no source has prebuilt kernels of {} {} for {} with {}, so it compiles them at first "
          "use",
          user->name, user->version, GpuCode{unserved}.describe(), row.key.backend.describe()));
    }
    std::erase_if(parts, [&](const LockedPackage& part) {
      return find_named(row.packages, part.name) != nullptr;
    });
    add_for({facts.name}, parts, row);
    append(added, parts);
  }
  return added;
}

}  // namespace provision
