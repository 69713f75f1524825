#include "check/gathered_check.h"

#include "binary/gpu_check.h"
#include "binary/gpu_use.h"
#include "install/found_files.h"
#include "spec/cuda.h"
#include "spec/libraries.h"
#include "util/environ.h"
#include "util/hash.h"

namespace provision {

BinaryCheck::Member& BinaryCheck::add_member(const LockedRow& row, const LockedPackage& package) {
  std::erase_if(members_, [&](const Member& member) { return member.name == package.name; });
  return members_.emplace_back(Member{.name = package.name,
                                      .judged = true,
                                      .position = row.position_of(package),
                                      .precedence = row.precedence_of(package),
                                      .locked = &package});
}

void BinaryCheck::add(const LockedRow& row, const LockedPackage& package, const CachedWheel& wheel,
                      std::optional<int> precedence) {
  Member& member = add_member(row, package);
  member.wheel = &wheel;
  member.precedence = precedence.value_or(member.precedence);
}

void BinaryCheck::add(const LockedRow& row, const LockedPackage& package,
                      const Distribution& installed) {
  add_member(row, package).installed = &installed;
}

void BinaryCheck::add_outsider(const Distribution& installed) {
  members_.push_back(
      {.name = installed.name, .judged = installed.name == "torch", .installed = &installed});
}

void BinaryCheck::add_examined(const Distribution& installed) {
  members_.push_back({.name = installed.name, .judged = true, .installed = &installed});
}

Binaries BinaryCheck::read_installed(Member& member) const {
  const Distribution& installed = *member.installed;
  const auto& receipt = installed.receipt;
  FileEntries& files = member.installed_files;
  member.root = installed.site;
  if (member.judged && member.locked == nullptr) {
    FoundFiles found = FoundFiles::of(installed);
    member.root = found.root;
    files = std::move(found.files);
  } else {
    files = receipt ? receipt->files : installed.recorded_files();
  }
  // In a wheel such a folder would say where its files go. Installed, it is only debris.
  std::erase_if(files,
                [](const FileEntry& file) { return before(file.path, "/").ends_with(".data"); });
  // What was read from its wheel serves. The reverse does not hold, because a file
  // on disk may be another package's.
  if (member.locked != nullptr && installed.is_ours() &&
      receipt->identity == member.locked->sha256) {
    if (auto known = store_.known_binaries(receipt->identity)) return std::move(*known);
  }
  Sha256 id;
  for (const FileEntry& file : files) {
    if (!has(file.path, ".so") && !file.stamp.executable) continue;
    // With no row, nothing has shown that the file is still what its receipt says.
    const bool as_received = receipt && member.locked != nullptr;
    const fs::path path = member.root / file.path;
    id.update(fmt::format("{} {}\n", file.path,
                          as_received ? file.sha256 : path.string() + change_mark(path)));
  }
  return store_.binaries(id.finish(), member.root, files);
}

void BinaryCheck::read_binaries() {
  parallel_for(members_.size(), threads_, [&](size_t i) {
    Member& member = members_[i];
    if (member.binaries) return;
    member.binaries =
        member.wheel != nullptr ? store_.binaries(*member.wheel) : read_installed(member);
  });
}

void BinaryCheck::drop_overwritten_libraries() {
  std::vector<Member*> winners_first;
  for (Member& member : members_) winners_first.push_back(&member);
  std::ranges::stable_sort(winners_first, std::greater(), [](const Member* member) {
    return std::pair(member->precedence, member->position);
  });
  std::set<fs::path> taken;
  for (Member* member : winners_first) {
    // Where they are installed already, the receipt says who won.
    std::set<std::string> lost;
    for (const FileEntry& file : member->installed_files) {
      if (file.shadowed) lost.insert(file.path);
    }
    const fs::path& site = member->wheel != nullptr ? site_ : member->root;
    std::erase_if(member->binaries->libraries, [&](const Library& library) {
      const Placement place = Placement::of(library.path);
      // Where there is no row, what was read is what is on disk, and so is every owner's.
      if (!place.in_site_packages() || (member->judged && member->locked == nullptr)) return false;
      return lost.contains(std::string(place.path)) || !taken.insert(site / place.path).second;
    });
  }
}

CheckedPackage BinaryCheck::package_of(Member& member) const {
  CheckedPackage package{.name = member.name,
                         .binaries = std::move(member.binaries).value_or(Binaries{}),
                         .judged = member.judged && !includes(skipped_, member.name),
                         .pinned = member.locked != nullptr && member.locked->pinned()};
  package.is_own_build = member.locked != nullptr &&
                         (member.locked->is_built_from_source() ||
                          member.locked->file.ends_with("-linux_" + this_machine() + ".whl"));
  if (member.wheel != nullptr) {
    package.version = member.locked->version;
    package.root = member.wheel->tree;
    package.files = &member.wheel->contents.files;
    package.site = site_;
  } else {
    package.version = member.installed->version;
    package.root = package.site = member.root;
    package.files = &member.installed_files;
  }
  return package;
}

const std::vector<CheckedPackage>& BinaryCheck::packages() {
  if (packages_) return *packages_;
  read_binaries();
  std::ranges::stable_sort(members_, {}, &Member::position);
  drop_overwritten_libraries();
  std::vector<CheckedPackage> packages;
  for (Member& member : members_) {
    const CheckedPackage& package = packages.emplace_back(package_of(member));
    if (package.judged && member.locked != nullptr && member.locked->contains)
      check_fingerprint(package, *member.locked->contains);
  }
  return packages_.emplace(std::move(packages));
}

void BinaryCheck::bring_within_reach(Environment& environment, const Host& host) {
  environment.set_library_folders(
      folders_out_of_reach(packages(), check_host_of(environment, host)));
}

Findings BinaryCheck::run(CheckHost host) {
  const CheckedPackage* package = find_named(packages(), "torch");
  const auto torch = package == nullptr ? std::nullopt : find_torch({package->root});
  if (torch) host.torch_backend = torch->key.backend;
  return check_binaries(packages(), host);
}

Findings BinaryCheck::run_on_gpus(const GpuHost& gpu) {
  Findings findings;
  for (const CheckedPackage& package : packages()) {
    if (package.judged) append(findings, check_gpu_code(package, {.gpu = gpu}));
  }
  return findings;
}

std::string BinaryCheck::oldest_cuda(const Backend& backend, const GpuHost& host) {
  const Strings releases = cuda_releases_like(backend.str());
  const auto oldest_for = [&](const GpuModel& gpu) {
    return std::ranges::find_if(releases, [&](const std::string& cuda) {
      return std::ranges::none_of(run_on_gpus({.gpus = {gpu}, .cuda = cuda}), &Finding::is_broken);
    });
  };
  auto needs = each_of(host.gpus.empty() ? common_gpus_for(backend) : host.gpus, oldest_for);
  std::erase(needs, releases.end());
  if (needs.empty()) return releases.front();
  return *(host.gpus.empty() ? std::ranges::min(needs) : std::ranges::max(needs));
}

CheckHost BinaryCheck::any_host(const Key& key, const GpuHost& gpu) const {
  CheckHost host{.loader = {.paths = SearchPaths::of_this_machine(key.platform),
                            .machine = key.platform,
                            .ignore_host_toolkits = true},
                 .python_version = key.python,
                 .prefix = site_.parent_path().parent_path().parent_path(),
                 .gpu = gpu};
  host.loader.paths.library_path.clear();
  return host;
}

Findings BinaryCheck::run_beside_torch(const Key& key, const GpuHost& gpu) {
  CheckHost host = any_host(key, gpu);
  host.lacks_dependencies = true;
  return run(host);
}

Findings BinaryCheck::run_anywhere(const Key& key, const GpuHost& gpu) {
  CheckHost host = any_host(key, gpu);
  host.loader.paths.library_path = folders_out_of_reach(packages(), host);
  Findings findings = run(host);
  if (!gpu.gpus.empty()) return findings;

  // A derived row lists every target of its pins, some older than its torch supports. It works if
  // one of them does, and `matrix` shows which.
  Findings refusals;
  bool one_works = false;
  for (const Arch& arch : key.gpu.native) {
    const Findings for_gpu = run_on_gpus({.gpus = {{.arch = arch.processor()}}, .cuda = gpu.cuda});
    if (std::ranges::none_of(for_gpu, &Finding::is_broken)) one_works = true;
    for (const Finding& finding : for_gpu)
      (finding.is_broken() ? refusals : findings).push_back(finding);
  }
  for (Finding& finding : refusals) {
    if (one_works) finding.severity = Finding::Severity::doubtful;
    findings.push_back(std::move(finding));
  }
  return findings;
}

bool lacks_system_library(const CachedWheel& wheel, Store& store, const Environment& environment) {
  const Binaries binaries = store.binaries(wheel);
  Loader loader(check_host_of(environment, {.platform = environment.python.machine}).loader);
  for (const Library& library : binaries.libraries)
    loader.add_file({wheel.tree / library.path, &library.elf});
  Loader::Process process;
  for (const Library& library : binaries.libraries) {
    if (!library.is_module()) continue;
    for (const Loader::Link& link :
         loader.load({wheel.tree / library.path, &library.elf}, process)) {
      if (link.to.elf == nullptr && !system_package_of(link.name).package.empty()) return true;
    }
  }
  return false;
}

CheckHost check_host_of(const Environment& environment, const Host& host) {
  const auto if_on = [&](const char* name) {
    return environment.variable(name) == "1" ? name : "";
  };
  const std::string preloads =
      environment.variable("LD_PRELOAD") + " " +
      read_if_allowed(environment.root.outside("/etc/ld.so.preload")).value_or("");
  return {.loader = {.paths = SearchPaths::in(environment.root, host.platform,
                                              environment.activated()["LD_LIBRARY_PATH"]),
                     .machine = host.platform,
                     .preloads = words(preloads, " :\t\n"),
                     .root = environment.root},
          .python = environment.python.executable,
          .python_version = environment.python.version,
          .prefix = environment.prefix,
          .glibc = host.glibc,
          .gpu = host.gpu,
          .allows_executable_stack =
              has(environment.variable("GLIBC_TUNABLES"), "glibc.rtld.execstack=2"),
          .forbids_cubin = if_on("CUDA_FORCE_PTX_JIT"),
          .forbids_ptx = if_on("CUDA_DISABLE_PTX_JIT")};
}

}  // namespace provision
