#include "prebuilt/inspector.h"

#include "binary/gpu_check.h"
#include "binary/key_evidence.h"
#include "check/gathered_check.h"
#include "prebuilt/build_fit.h"
#include "spec/key_scanner.h"

namespace provision {
namespace {

using Known = Prebuilt::Known;

void take_metadata(Prebuilt& build, const Metadata& metadata, const Situation& situation) {
  if (metadata.name != build.name) {
    throw Error(Code::integrity,
                fmt::format("its METADATA names another package, {}", metadata.name),
                "tell its publisher");
  }
  build.version = lenient_version(metadata.version).without_local();
  if (build.full_version.without_local() != build.version)
    build.full_version = lenient_version(metadata.version);
  if (build.pin != nullptr && !build.pin->deps) return;
  build.file.requires_python = metadata.requires_python;
  build.requirements = metadata.requirements;
  build.torch_ranges.clear();
  const MarkerValues markers = marker_values(situation.key.python, situation.key.platform);
  for (const Requirement& requirement : metadata.requirements) {
    if (requirement.name != "torch" || requirement.specifier.empty() ||
        !requirement.applies(markers))
      continue;
    build.torch_ranges.push_back(requirement.specifier);
    const auto exact = requirement.specifier.exact();
    if (exact && build.pin == nullptr) build.key.fill_from({key_of_torch(exact->str()).torch});
  }
}

/// A fault of the wheel or of its server is the build's. One of this machine is the command's.
void noting_fault(Prebuilt& build, const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.code() == Code::failure) throw;
    build.fault = error;
  }
}

/// The wheel's other dependencies are not at hand, so what they might supply does not count.
bool rules_out(const Finding& finding, bool has_torch) {
  if (!finding.is_broken()) return false;
  if (!finding.depends_on_other_packages()) return true;
  const auto* missing = std::get_if<cause::MissingLibrary>(&finding.cause);
  const bool is_torchs =
      missing != nullptr && missing->supplier == cause::MissingLibrary::Supplier::torch;
  return has_torch && (is_torchs || finding.is<cause::MissingSymbols>());
}

/// Those of the situation's GPUs that it was chosen for.
GpuHost gpus_served_by(const Prebuilt& build, const Situation& situation) {
  GpuHost served = situation.gpu;
  std::erase_if(served.gpus, [&](const GpuModel& gpu) {
    return situation.has_incidental_gpus() ||
           kernel_fault(build.key.gpu, build.ptx_cuda, {{gpu}, served.driver, served.cuda});
  });
  return served;
}

std::optional<Distribution> installed_torch_for(const Situation& situation, const Key& torch_key) {
  const auto& torch = situation.installed;
  const bool is_the_one =
      torch &&
      (situation.row.host_torch ||
       (torch_agrees(torch->key, torch_key) && agree(torch->key.backend, torch_key.backend) &&
        (!torch->key.cxx11abi || torch->key.cxx11abi == torch_key.cxx11abi)));
  if (!is_the_one) return std::nullopt;
  const std::vector<Distribution> all = list_distributions({torch->site});
  const Distribution* found = find_named(all, "torch");
  return found == nullptr ? std::nullopt : std::optional(*found);
}

}  // namespace

bool Inspector::learn(const Choice& choice, const Situation& situation, Depth depth) {
  const auto builds_that = [&](const auto& holds) {
    return those(choice.builds, [&](const Prebuilt* build) {
      return !build->is_taken_as_stated && holds(*build);
    });
  };
  const auto for_each = [&](const std::vector<Prebuilt*>& builds, const auto& step) {
    parallel_for(builds.size(), session_.resources.threads(4),
                 [&](size_t i) { noting_fault(*builds[i], [&] { step(*builds[i]); }); });
    return !builds.empty();
  };

  const auto hides_torch = [](const Prebuilt& build) {
    return build.known == Known::address && build.key.torch.empty() && build.pin == nullptr;
  };
  if (for_each(builds_that(hides_torch),
               [&](Prebuilt& build) { read_metadata(build, situation, depth); }))
    return true;

  const auto is_unread = [&](const Prebuilt& build) {
    const bool at_hand = !build.file.sha256.empty() && session_.store.holds(build.file.sha256);
    return build.known != Known::binaries && (depth == Depth::binaries || at_hand);
  };
  if (for_each(builds_that(is_unread), [&](Prebuilt& build) { read_binaries(build, situation); }))
    return true;

  const auto unchecked = builds_that([&](const Prebuilt& build) {
    return depth == Depth::binaries && build.name != "torch" && !includes(skipped_, build.name) &&
           !build.verdicts.contains(verdict_id(choice.torch_key, situation));
  });
  for (Prebuilt* build : unchecked) check(*build, choice, situation);
  return !unchecked.empty();
}

void Inspector::read_metadata(Prebuilt& build, const Situation& situation, Depth depth) {
  build.known = Known::metadata;
  if (depth == Depth::binaries) {
    take_metadata(build, index_client_.metadata({build.name, build.version, {}, build.file}),
                  situation);
  } else if (!session_.settings.network.offline) {
    if (const auto metadata = index_client_.served_metadata(build.file))
      take_metadata(build, *metadata, situation);
  }
}

CachedWheel Inspector::fetch(const Prebuilt& build) {
  FetchRequest request{build.name, build.file.sha256, build.file.size, {build.file.url}};
  if (build.pin != nullptr) {
    for (const std::string& mirror : build.pin->mirrors) request.urls.push_back(Url::of(mirror));
  }
  return session_.store.wheel(request);
}

void Inspector::read_binaries(Prebuilt& build, const Situation& situation) {
  build.known = Known::binaries;
  if (build.file.sha256.empty() || !session_.store.holds(build.file.sha256))
    session_.reporter.info(fmt::format("Reading {}", build.describe()));
  const CachedWheel wheel = fetch(build);
  const Metadata metadata = wheel.metadata();
  const Binaries binaries = session_.store.binaries(wheel);
  build.file.sha256 = wheel.sha256;
  take_metadata(build, metadata, situation);
  build.links_torch = binaries.links_torch();
  build.glibc = newer_of(build.glibc, binaries.glibc_floor());
  if (!includes(skipped_, build.name)) build.ptx_cuda = binaries.ptx_cuda();
  if (build.pin != nullptr) {
    if (!includes(skipped_, build.name)) build.key.fill_from({.gpu = binaries.decisive_targets()});
    return;
  }

  const KeyGuess claim{build.key, build.ambiguous_torch, WheelName::parse(build.file.name)};
  const SettledKey settled = settle_key(claim, false, binaries, metadata);
  build.key = settled.key;
  if (includes(skipped_, build.name)) build.key.gpu = claim.key.gpu;
  build.ambiguous_torch.clear();
  // The torch that it passes the check with will be stated.
  if (!build.links_torch || !build.key.torch.empty()) build.notes = settled.notes;
}

void Inspector::check(Prebuilt& build, const Choice& choice, const Situation& situation) {
  const Key& torch_key = choice.torch_key;
  const CachedWheel wheel = fetch(build);
  const std::optional<Distribution> installed =
      build.links_torch ? installed_torch_for(situation, torch_key) : std::nullopt;
  LockedRow row{.packages = {{.name = build.name, .version = build.version.str(), .key = Key{}}}};
  std::optional<CachedWheel> torch;
  try {
    const auto package =
        build.links_torch && !installed ? torches_.package_of(situation, choice) : std::nullopt;
    if (package && !session_.store.holds(package->sha256))
      session_.reporter.info(fmt::format("Fetching torch {}, to check against", package->version));
    if (package) torch = session_.store.wheel(index_client_.request_for(*package));
    if (package) row.packages.push_back(*package);
  } catch (const Error& error) {
    if (error.code() == Code::failure) throw;
    session_.reporter.warn(error.headline());
  }

  const bool has_torch = installed || torch;
  if (build.links_torch && !has_torch) {
    session_.reporter.warn(fmt::format(
        "torch {} is not at hand, so `apply` will be the first to check the symbols of {}",
        torch_key.torch, build.name));
  }
  const fs::path site =
      fmt::format("/environment/lib/python{}/site-packages", torch_key.python.str());
  BinaryCheck check(session_.store, session_.threads, installed ? installed->site : site,
                    {"torch"});
  check.add(row, row.packages[0], wheel);
  if (torch) check.add(row, row.packages[1], *torch);
  if (installed) check.add_outsider(*installed);
  std::optional<Mismatch>& verdict = build.verdicts[verdict_id(torch_key, situation)];
  for (const Finding& finding :
       check.run_beside_torch(torch_key, gpus_served_by(build, situation))) {
    if (!verdict && finding.package == build.name && rules_out(finding, has_torch))
      verdict = Mismatch{.part = Part::binaries, .finding = finding};
  }
}

}  // namespace provision
