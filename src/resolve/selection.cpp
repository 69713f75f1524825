#include "resolve/selection.h"

#include "spec/cuda.h"
#include "spec/torch.h"

namespace provision {
namespace {

using Obstacles = std::vector<Obstacle>;

constexpr size_t most_listed = 30;

bool is_cpu(const Key& key) {
  return key.cuda == "cpu";
}
bool is_other_vendor(const Key& key) {
  return !key.cuda.empty() && !key.is_cuda() && !is_cpu(key);
}

void check_system(const Candidate& candidate, const Host& host, const Strings& unchecked,
                  Obstacles& found) {
  const Key& key = candidate.key();
  if (key.platform != host.platform) {
    found.push_back(
        {"platform", fmt::format("it is for {}", key.platform),
         fmt::format("pin builds for {0}, or add \"{0}\" to `platforms`", host.platform)});
  }
  if (!host.fixed_python.empty() && key.python != host.fixed_python) {
    found.push_back(
        {"python", fmt::format("it is for Python {}", key.python),
         fmt::format("install into a new environment with --env DIR, or pin builds for Python {}",
                     host.fixed_python)});
  }
  std::pair<std::string, std::string> neediest;
  const auto note = [&](const std::string& name, const std::string& glibc) {
    if (!includes(unchecked, name) && Version::of(glibc) > Version::of(neediest.second))
      neediest = {name, glibc};
  };
  for (const Pin& pin : candidate.row.pins) note(pin.name, pin.tags.glibc());
  for (size_t i = 0; candidate.locked != nullptr && i < candidate.locked->packages.size(); ++i) {
    const LockedPackage& package = candidate.locked->packages[i];
    note(package.name, package.glibc_floor());
  }
  if (!host.glibc.empty() && Version::of(neediest.second) > Version::of(host.glibc)) {
    found.push_back(
        {"glibc",
         fmt::format("{} needs glibc {} (GLIBC_{}), and this host has {}", neediest.first,
                     neediest.second, neediest.second, host.glibc),
         find_named(candidate.row.pins, neediest.first) != nullptr
             ? "use a newer base image, or pin a build made on an older one"
             : fmt::format("use a newer base image, or set glibc = \"{}\" in the manifest",
                           host.glibc)});
  }
}

void check_torch(const Candidate& candidate, const Host& host, Obstacles& found) {
  const Key& key = candidate.key();
  if (!candidate.row.host_torch) {
    const bool pinned = find_named(candidate.row.pins, "torch") != nullptr;
    if (key.is_snapshot() && !pinned && !has(key.torch, "dev")) {
      found.push_back({"torch",
                       fmt::format("torch {} is an NGC snapshot, which no index has", key.torch),
                       "in that container, declare a row with torch = \"host\""});
    }
    return;
  }
  if (!host.image_torch) {
    found.push_back({"torch", "it keeps the host's torch, and no Python here has one",
                     "install torch in the image, name its Python with --python, or add a row "
                     "without torch = \"host\""});
    return;
  }
  Key image = host.image_torch->key;
  image.python = host.image_python;
  // Wheels name NGC's torch by the container's release.
  if (const std::string release = after(host.image_torch->version, ".nv");
      is_ngc_release(Version::of(key.torch))) {
    image.torch =
        release.empty() ? variable("NVIDIA_PYTORCH_VERSION") : Version::of(release).prefix(2).str();
    if (image.torch.empty()) image.torch = host.image_torch->key.torch;
  }
  Key wanted = key;
  for (const Pin& pin : candidate.row.pins) wanted.fill_from(pin.key);
  wanted.gpu = {};
  if (const std::string why = misfit(wanted, image); !why.empty()) {
    found.push_back(
        {"torch",
         fmt::format("it {}, and the host has torch {} on Python {}", why,
                     host.image_torch->version, host.image_python),
         fmt::format("pin builds for {}, and state that in the row's key", image.str())});
  }
}

void check_driver(const Key& key, const Host& host, Obstacles& found) {
  if (!key.is_cuda() || host.wants_cpu || host.gpu.cuda.empty() ||
      Version::of(key.cuda).part(0) <= Version::of(host.gpu.cuda).part(0))
    return;
  const std::string floor = minimum_driver(key.cuda);
  found.push_back(
      {"driver",
       fmt::format("CUDA {} needs {}, and driver {} supports up to CUDA {}", key.cuda,
                   floor.empty() ? "a newer driver" : fmt::format("driver {} or newer", floor),
                   host.gpu.driver, host.gpu.cuda),
       fmt::format("update the NVIDIA driver, or pin builds for CUDA {}",
                   before(host.gpu.cuda, "."))});
}

void check_gpus(const Candidate& candidate, const Host& host, const Strings& unchecked,
                Obstacles& found) {
  const Row& row = candidate.row;
  const Key& key = candidate.key();
  const size_t earlier = found.size();
  for (const Pin& pin : row.pins) {
    const LockedPackage* locked =
        candidate.locked == nullptr ? nullptr : find_named(candidate.locked->packages, pin.name);
    std::string why = locked == nullptr ? "" : gpu_misfit(locked->gpu, locked->ptx_cuda, host.gpu);
    if (why.empty()) why = gpu_misfit(pin.key.gpu, "", host.gpu);
    if (why.empty() || includes(unchecked, pin.name)) continue;
    found.push_back({"gpu", fmt::format("{} {}", pin.name, why), gpu_remedy(pin.name, why)});
  }
  if (!row.host_torch && find_named(row.pins, "torch") == nullptr &&
      !includes(unchecked, "torch") && !key.torch_or_higher) {
    if (const std::string why = gpu_misfit(
            torch_gpu_code(Version::of(key.torch), key.cuda, key.platform), "", host.gpu);
        !why.empty()) {
      found.push_back({"gpu", fmt::format("torch {}+{} {}", key.torch, variant_name(key.cuda), why),
                       "pin builds for a torch and CUDA that support this GPU"});
    }
  }
  if (row.declared && found.size() == earlier && !gpu_misfit(row.key.gpu, "", host.gpu).empty() &&
      unchecked.empty()) {
    found.push_back({"gpu", fmt::format("it is declared for {}", row.key.gpu.describe()),
                     "declare a row for this GPU"});
  }
}

Obstacles hard_obstacles(const Candidate& candidate, const Host& host, const Strings& unchecked) {
  Obstacles found;
  for (const std::string& problem : candidate.row.problems) {
    found.push_back({"build", problem,
                     fmt::format("pin a build for {} with `provision add URL`, make one with "
                                 "`provision build {}`, or mark it `optional`",
                                 candidate.row.key.str(), before(problem, " "))});
  }
  check_system(candidate, host, unchecked, found);
  check_torch(candidate, host, found);
  check_driver(candidate.key(), host, found);
  check_gpus(candidate, host, unchecked, found);
  return found;
}

/// Greater is better.
auto preference(const Candidate& candidate, const Host& host) {
  const Key& key = candidate.key();
  const bool installed = host.torch && !key.torch.empty() &&
                         refines(host.torch->key.torch, key.torch) &&
                         refines(host.torch->key.cuda, key.cuda);
  const auto python = std::find(host.pythons.begin(), host.pythons.end(), key.python);
  const Version cuda = key.is_cuda() ? Version::of(key.cuda) : Version{};
  // With the driver unknown, the older CUDA major runs on more hosts, whatever its torch.
  const int64_t portable = host.gpu.cuda.empty() && host.gpu.driver.empty() && !cuda.empty()
                               ? -static_cast<int64_t>(cuda.part(0))
                               : 0;
  int native = 0;
  for (const GpuModel& gpu : host.gpu.gpus) {
    for (const Arch& arch : key.gpu.cubin)
      native = std::max(native, arch.cubin_runs_on(gpu.capability) ? arch.number : 0);
  }
  const bool usual_abi =
      !key.cxx11abi ||
      torch_cxx11abi(Version::of(key.torch), key.cuda, key.platform).value_or(*key.cxx11abi) ==
          key.cxx11abi;
  // Where the pins leave Python open, the lock's choice stands.
  const bool locked_python = candidate.locked != nullptr && candidate.row.pins_leave_python_open();
  const bool without_gpu = host.gpu.gpus.empty() && key.gpu.empty();
  return std::tuple(!key.cuda.empty() || !key.torch.empty(), installed,
                    python != host.pythons.end(), portable, Version::of(key.torch), cuda, usual_abi,
                    without_gpu, candidate.row.pins.size() - candidate.row.to_build().size(),
                    native, -static_cast<int>(key.gpu.cubin.size()), locked_python,
                    host.pythons.begin() - python, Version::of(before(key.python, "t")));
}

void sort_best_first(std::vector<const Candidate*>& rows, const Host& host) {
  if (rows.empty()) return;
  if (!rows[0]->row.declared) {
    std::stable_sort(rows.begin(), rows.end(), [&](const Candidate* a, const Candidate* b) {
      return preference(*a, host) > preference(*b, host);
    });
    return;
  }
  // Declared rows keep their order. Only the variants of one of them, "NAME/…", are ranked.
  for (auto first = rows.begin(); first != rows.end();) {
    const std::string group = before((*first)->row.name, "/");
    const auto end = std::find_if(first, rows.end(), [&](const Candidate* other) {
      return before(other->row.name, "/") != group;
    });
    std::stable_sort(first, end, [&](const Candidate* a, const Candidate* b) {
      return preference(*a, host) > preference(*b, host);
    });
    first = end;
  }
}

Error nothing_fits(const std::vector<Candidate>& candidates, const Host& host,
                   const Strings& unchecked, const std::string& heading) {
  std::vector<std::pair<const Candidate*, Obstacles>> misses;
  size_t width = 0;
  for (const Candidate& candidate : candidates)
    misses.emplace_back(&candidate, obstacles(candidate, host, unchecked));
  std::stable_sort(misses.begin(), misses.end(),
                   [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  const size_t hidden = misses.size() - std::min(misses.size(), most_listed);
  misses.resize(misses.size() - hidden);
  for (const auto& [candidate, found] : misses) width = std::max(width, candidate->row.name.size());
  Strings report;
  for (const auto& [candidate, found] : misses) {
    for (const Obstacle& obstacle : found)
      report.push_back(fmt::format("{:{}}   {}",
                                   &obstacle == found.data() ? candidate->row.name : "", width,
                                   obstacle.text));
  }
  if (hidden > 0)
    report.push_back(fmt::format("and {} more; `provision explain` lists them", hidden));
  Strings fixes;
  for (const Obstacle& obstacle : misses.empty() ? Obstacles{} : misses[0].second)
    add_unique(fixes, obstacle.fix);
  return {
      Code::incompatible,
      fmt::format("{} this host ({})\n\n{}", heading, host.describe(), indent(join(report, "\n"))),
      join(fixes, "; ")};
}

/// With no GPU in sight, this may be an image build for any of the rows.
void require_unambiguous(const std::vector<const Candidate*>& rows, const Host& host) {
  const auto present = [&](const Candidate* candidate) {
    return includes(host.pythons, candidate->key().python);
  };
  const bool by_python = !rows[0]->row.declared && any_of(rows, present);
  std::map<std::string, std::string> kinds;
  std::map<GpuCode, std::string> gpu_sets;
  for (const Candidate* candidate : rows) {
    const Key& key = candidate->key();
    if (by_python && !present(candidate)) continue;
    if (!key.cuda.empty())
      kinds.emplace(key.is_cuda() ? "cuda" : key.cuda.substr(0, 3), candidate->row.name);
    if (!key.gpu.empty()) gpu_sets.emplace(key.gpu, candidate->row.name);
  }
  Strings names;
  for (const auto& [kind, name] : kinds) {
    if (kinds.size() > 1) add_unique(names, name);
  }
  for (const auto& [gpus, name] : gpu_sets) {
    if (gpu_sets.size() > 1) add_unique(names, name);
  }
  if (names.empty()) return;
  throw Error(Code::usage,
              fmt::format("this host shows no GPU, and rows for different hardware fit it: {}",
                          join_some(names, 6)),
              "name the GPU that the environment is for with --gpu (such as --gpu h100, or --gpu "
              "none for a CPU), or choose with --row");
}

}  // namespace

Obstacles obstacles(const Candidate& candidate, const Host& host, const Strings& unchecked) {
  Obstacles found = hard_obstacles(candidate, host, unchecked);
  const Key& key = candidate.key();
  if (is_cpu(key) && !host.gpu.gpus.empty()) {
    found.push_back({"gpu", "it is a CPU row, and this host has a GPU",
                     fmt::format("pin CUDA builds, or ask for it with --row {}",
                                 shell_quote(candidate.row.name))});
  }
  if (is_other_vendor(key) && (host.wants_cpu || !host.gpu.gpus.empty()))
    found.push_back({"gpu", fmt::format("it is for {}", key.cuda), "pin builds for this hardware"});
  return found;
}

std::vector<const Candidate*> fitting_rows(const std::vector<Candidate>& candidates,
                                           const Host& host, const Strings& unchecked,
                                           const std::string& manifest) {
  std::vector<const Candidate*> rows;
  for (const Candidate& candidate : candidates) {
    if (obstacles(candidate, host, unchecked).empty()) rows.push_back(&candidate);
  }
  if (rows.empty())
    throw nothing_fits(candidates, host, unchecked, fmt::format("no row of {} fits", manifest));
  const auto needs_gpu = [](const Candidate* candidate) {
    return candidate->key().is_cuda() || !candidate->key().gpu.empty();
  };
  if (host.wants_cpu && !all_of(rows, needs_gpu)) std::erase_if(rows, needs_gpu);
  sort_best_first(rows, host);
  if (host.gpu.gpus.empty() && !host.wants_cpu) require_unambiguous(rows, host);
  return rows;
}

std::vector<Candidate> rows_named(const std::vector<Candidate>& candidates,
                                  const std::string& name) {
  const auto select = [&](const auto& matches) {
    std::vector<Candidate> found;
    std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(found), matches);
    return found;
  };
  std::vector<Candidate> found = select([&](const Candidate& candidate) {
    return candidate.row.name == name || candidate.row.name.starts_with(name + "/");
  });
  if (!found.empty()) return found;
  try {
    const Key wanted = Key::parse(name);
    found = select([&](const Candidate& candidate) {
      const Key& key = candidate.key();
      const auto listed = [&](const Arch& arch) {
        return any_of(key.gpu.cubin, [&](const Arch& own) { return own.number == arch.number; });
      };
      return refines(key.torch, wanted.torch) && refines(key.cuda, wanted.cuda) &&
             refines(key.python, wanted.python) && refines(key.platform, wanted.platform) &&
             (!wanted.cxx11abi || !key.cxx11abi || wanted.cxx11abi == key.cxx11abi) &&
             all_of(wanted.gpu.cubin, listed);
    });
  } catch (const Error&) {
    found.clear();  // It is no key either.
  }
  if (!found.empty()) return found;
  Strings names;
  for (const Candidate& candidate : candidates) names.push_back(candidate.row.name);
  throw Error(Code::usage, fmt::format("there is no row `{}`{}", name, did_you_mean(name, names)),
              fmt::format("the rows are {}", join_some(names, most_listed)));
}

const Candidate* nearest_miss(const std::vector<Candidate>& candidates, const Host& host) {
  const auto nearest = std::min_element(
      candidates.begin(), candidates.end(), [&](const Candidate& a, const Candidate& b) {
        return obstacles(a, host).size() < obstacles(b, host).size();
      });
  return nearest == candidates.end() ? nullptr : &*nearest;
}

const Candidate& require_fit(const std::vector<Candidate>& named, const Host& host,
                             const Strings& unchecked, const std::string& manifest) {
  std::vector<const Candidate*> rows;
  for (const Candidate& candidate : named) {
    if (hard_obstacles(candidate, host, unchecked).empty()) rows.push_back(&candidate);
  }
  if (rows.empty())
    throw nothing_fits(named, host, unchecked,
                       fmt::format("the chosen row of {} does not fit", manifest));
  sort_best_first(rows, host);
  return *rows[0];
}

void require_host_torch(const Candidate& candidate, const Host& host) {
  Obstacles found;
  check_torch(candidate, host, found);
  if (!found.empty())
    throw Error(Code::incompatible,
                fmt::format("{} no longer fits: {}", candidate.row.name, found[0].text),
                found[0].fix);
}

}  // namespace provision
