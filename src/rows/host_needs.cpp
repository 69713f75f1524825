#include "rows/host_needs.h"

#include "rows/host_fit.h"
#include "spec/cuda.h"

namespace provision {
namespace {

/// What a locked row asks of a host, as far as the lock shows.
struct HostNeeds {
  /// The oldest driver's major version; empty if it needs none.
  std::string driver;
  std::string glibc;
  /// The common GPUs that it is for.
  Strings gpus;
};

HostNeeds needs_of(const LockedRow& row) {
  HostNeeds needs{.glibc = row.glibc};
  if (row.key.backend.empty()) return needs;
  if (row.key.backend.is_cuda()) needs.driver = before(minimum_driver(row.key.backend.str()), ".");
  const Candidate candidate{row_of(row, false), row.digest, &row};
  for (const GpuModel& gpu : common_gpus_for(row.key.backend)) {
    const Host host{.platform = row.key.platform, .gpu = {{gpu}}};
    if (!has_topic(mismatches_of(candidate, host), Mismatch::Topic::gpu))
      needs.gpus.push_back(gpu.name);
  }
  return needs;
}

Strings absent_from(const Strings& list, const Strings& names) {
  return those(names, [&](const std::string& name) { return !includes(list, name); });
}

Strings state_needs(const HostNeeds& needs) {
  Strings parts;
  if (!needs.driver.empty()) parts.push_back("driver " + needs.driver);
  if (!needs.glibc.empty()) parts.push_back("glibc " + needs.glibc);
  if (parts.empty()) return {};
  return {fmt::format("needs at least {}", join(parts, " and "))};
}

}  // namespace

Strings describe_host_needs(const LockedRow* before, const LockedRow& after) {
  const HostNeeds now = needs_of(after);
  if (before == nullptr) return state_needs(now);
  const HostNeeds old = needs_of(*before);
  Strings lines;
  const auto compare = [&](const char* what, const std::string& from, const std::string& to) {
    if (from == to) return;
    lines.push_back(fmt::format("the oldest {} that runs it: {} → {}", what,
                                from.empty() ? "any" : from, to.empty() ? "any" : to));
  };
  compare("driver", old.driver, now.driver);
  compare("glibc", old.glibc, now.glibc);
  if (const Strings lost = absent_from(now.gpus, old.gpus); !lost.empty())
    lines.push_back(fmt::format("no longer for {}", join(lost, ", ")));
  if (const Strings gained = absent_from(old.gpus, now.gpus); !gained.empty())
    lines.push_back(fmt::format("now also for {}", join(gained, ", ")));
  return lines;
}

}  // namespace provision
