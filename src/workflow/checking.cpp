#include "workflow/checking.h"

#include "util/hash.h"

namespace provision {

void BinaryCheck::add(const LockedPackage& package, const CachedWheel& wheel) {
  std::erase_if(members_, [&](const Member& member) { return member.name == package.name; });
  members_.push_back({.name = package.name, .locked = &package, .wheel = &wheel});
}

void BinaryCheck::add(const LockedPackage* package, const Distribution& installed) {
  members_.push_back({.name = installed.name, .locked = package, .installed = &installed});
}

Findings BinaryCheck::read_installed(Member& member) const {
  const Distribution& installed = *member.installed;
  const auto& receipt = installed.receipt;
  FileEntries& files = member.installed_files;
  files = receipt ? receipt->files : installed.recorded_files();
  // An image's torch may have been copied in with no RECORD.
  if (files.empty() && installed.name == "torch") {
    for (const std::string& path : list_files(installed.site / "torch"))
      files.push_back({"torch/" + path});
  }
  // The findings of the wheel that it came from serve. The reverse does not hold, because a file
  // on disk may be another package's.
  if (member.locked != nullptr && installed.is_ours() &&
      receipt->identity == member.locked->sha256) {
    if (auto known = session_.store.known_findings(receipt->identity)) return std::move(*known);
  }
  Sha256 id;
  for (const FileEntry& file : files) {
    if (has(file.path, ".so") || file.stamp.executable)
      id.update(
          fmt::format("{} {}\n", file.path,
                      receipt ? file.sha256
                              : installed.site.string() + change_mark(installed.site / file.path)));
  }
  return session_.store.findings(id.finish(), installed.site, files);
}

void BinaryCheck::read_binaries() {
  parallel_for(members_.size(), session_.threads, [&](size_t i) {
    Member& member = members_[i];
    if (member.findings) return;
    member.findings =
        member.wheel != nullptr ? session_.store.findings(*member.wheel) : read_installed(member);
  });
}

std::vector<Issue> BinaryCheck::run(const CheckHost& host) {
  read_binaries();
  // The row's packages in its order, then the others.
  std::stable_sort(members_.begin(), members_.end(), [](const Member& a, const Member& b) {
    return a.locked != nullptr && (b.locked == nullptr || std::less()(a.locked, b.locked));
  });
  for (Member& member : members_) {
    const LockedPackage* locked = member.locked;
    CheckedPackage& package = packages_.emplace_back(
        member.wheel != nullptr ? CheckedPackage{member.name,
                                                 locked->version,
                                                 {},
                                                 member.wheel->tree,
                                                 &member.wheel->contents.files,
                                                 site_}
                                : CheckedPackage{member.name,
                                                 member.installed->version,
                                                 {},
                                                 member.installed->site,
                                                 &member.installed_files,
                                                 member.installed->site});
    package.findings = std::move(member.findings).value_or(Findings{});
    if (includes(skipped_, package.name)) continue;
    package.judged = package.name == "torch" ||
                     (locked != nullptr && (locked->pinned() || package.findings.links_torch()));
    if (locked != nullptr && locked->contains) check_fingerprint(package, *locked->contains);
  }
  return check_binaries(packages_, host);
}

std::vector<Issue> BinaryCheck::run(const Environment& environment, const Host& host,
                                    std::set<std::string> leaving) {
  return run(
      CheckHost{{SearchPaths::of_this_machine(host.platform), host.platform, std::move(leaving)},
                environment.python.executable,
                environment.prefix,
                host.glibc,
                host.gpu});
}

std::vector<Issue> BinaryCheck::run_anywhere(const Key& key) {
  CheckHost host{.loader = {SearchPaths::of_this_machine(key.platform), key.platform, {}, true},
                 .prefix = site_.parent_path().parent_path().parent_path()};
  host.loader.paths.library_path.clear();
  std::vector<Issue> issues = run(host);
  if (key.gpu.cubin.empty()) return issues;
  // A derived row lists every target of its pins, some older than its torch supports. It works if
  // one of them does, and `matrix` shows which.
  std::vector<Issue> refusals;
  size_t failing = 0;
  for (const Arch& arch : key.gpu.cubin) {
    const size_t earlier = refusals.size();
    for (const CheckedPackage& package : packages_) {
      for (const Issue& issue :
           package.judged ? check_gpu_code(package.name, package.findings, {{{"", arch.number}}})
                          : std::vector<Issue>{}) {
        (issue.certain ? refusals : issues).push_back(issue);
      }
    }
    failing += refusals.size() > earlier ? 1 : 0;
  }
  for (Issue& issue : refusals) issue.certain = failing == key.gpu.cubin.size();
  append(issues, refusals);
  return issues;
}

Strings require_no_failure(const std::vector<Issue>& issues, const std::string& row) {
  Strings failures;
  Strings warnings;
  const Issue* first = nullptr;
  for (const Issue& issue : issues) {
    add_unique(issue.certain ? failures : warnings,
               fmt::format("{} {}", issue.package, issue.text));
    if (issue.certain && first == nullptr) first = &issue;
  }
  if (first == nullptr) return warnings;
  throw Error(
      Code::incompatible,
      fmt::format("the binaries of {} cannot work\n\n{}", row, indent(join(failures, "\n"))),
      fmt::format("{}; to install it regardless, pass --skip-check {}", first->hint,
                  first->package));
}

std::vector<RowVerdict> check_rows(Workspace& workspace, const std::vector<LockedRow>& rows,
                                   const Strings& skipped) {
  Session& session = workspace.session;
  std::vector<RowVerdict> verdicts;
  for (const LockedRow& row : rows) {
    std::vector<const LockedPackage*> packages;
    std::vector<Wanted> wanted;
    for (const LockedPackage& package : row.packages) {
      if (package.kind != LockedPackage::Kind::wheel) continue;
      packages.push_back(&package);
      wanted.push_back(workspace.catalog.wanted(package));
    }
    const std::vector<CachedWheel> wheels = session.store.wheels(wanted);
    BinaryCheck check(
        session, fmt::format("/environment/lib/python{}/site-packages", row.key.python), skipped);
    for (size_t i = 0; i < wheels.size(); ++i) check.add(*packages[i], wheels[i]);
    verdicts.push_back({row.name, check.run_anywhere(row.key)});
    if (!row.host_torch) continue;
    std::erase_if(verdicts.back().issues,
                  [](const Issue& issue) { return issue.text.starts_with("needs "); });
    verdicts.back().issues.push_back(
        {"torch", "is the host's own, so linking against it is checked only by `apply` there", "",
         false});
  }
  return verdicts;
}

}  // namespace provision
