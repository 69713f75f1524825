#include "binary/key_evidence.h"

#include "spec/key_scanner.h"
#include "spec/libraries.h"
#include "util/error.h"

namespace provision {
namespace {

void drop_what_does_not_apply(SettledKey& settled, const KeyGuess& claim,
                              const Binaries& binaries) {
  Key& key = settled.key;
  const Key before = key;
  key.torch.clear();
  key.torch_or_higher = false;
  key.cxx11abi.reset();
  const bool uses_cuda = !binaries.all_targets().empty() ||
                         std::ranges::any_of(binaries.outside_needs(), [](const std::string& name) {
                           return is_cuda_library(name) || is_driver_library(name);
                         });
  // A package that loads CUDA on demand shows it only in its own name, as "nvshmem4py-cu12" does.
  Backend own;
  if (claim.wheel)
    own = scan_key(claim.wheel->name + "-" + claim.wheel->version, Scan::search).key.backend;
  const bool has_binaries = !binaries.libraries.empty();
  const bool named_on_purpose = !own.empty() && before.torch.empty();
  const bool may_be_rocm = has_binaries && key.backend.is_rocm();
  if (!uses_cuda && !named_on_purpose && !may_be_rocm) key.backend = has_binaries ? own : Backend();
  if (key != before)
    settled.notes.push_back(
        fmt::format("nothing in it links to torch{}, so its key leaves that out",
                    key.backend == before.backend ? "" : " or CUDA"));
}

void settle_backend(SettledKey& settled, const Binaries& binaries) {
  Key& key = settled.key;
  const Backend major = Backend::cuda(binaries.cuda_major());
  const GpuCode targets = binaries.decisive_targets();
  if (!major.empty() && !agree(key.backend, major))
    settled.notes.push_back(fmt::format("it is labelled {}, and its binaries link CUDA {}",
                                        key.backend.variant(), major.str()));
  if (!major.empty() && (key.backend.empty() || !agree(key.backend, major))) key.backend = major;
  if (!targets.empty() && targets.part_for(key.backend).empty()) key.backend = {};
  if (!targets.empty() && targets.cuda_part().empty())
    key.fill_from({.backend = Backend::rocm("")});
  // Version 7 of the library goes on in later releases of ROCm.
  for (const char* rocm : {"5", "6"}) {
    if (key.backend == Backend::rocm("") &&
        includes(binaries.outside_needs(), std::string("libamdhip64.so.") + rocm))
      key.backend = Backend::rocm(rocm);
  }
  const auto served = [&](const Arch& arch) { return targets.runs_on(arch); };
  if (!targets.empty() && !std::ranges::all_of(key.gpu.native, served)) {
    settled.notes.push_back(fmt::format("it is labelled {}, and its binaries have kernels for {}",
                                        key.gpu.describe(), targets.describe()));
  }
}

void settle_torch(SettledKey& settled, const KeyGuess& claim, const Metadata& metadata) {
  Key& key = settled.key;
  Key required;
  for (const Requirement& requirement : metadata.requirements) {
    if (requirement.name != "torch" || !requirement.marker.empty()) continue;
    const std::string text = requirement.specifier.str();
    if (const auto exact = requirement.specifier.exact()) required = key_of_torch(exact->str());
    if (glob_matches("==*.*.\\*", text) && !has(text, ","))
      required.torch = text.substr(2, text.size() - 4);
  }
  if (!torch_agrees(key, required))
    settled.notes.push_back(fmt::format("it is labelled torch {}, and it requires torch {}",
                                        key.torch, required.torch));
  if (!required.torch.empty() &&
      (refines(required.torch, key.torch) || !torch_agrees(key, required)))
    key.torch = required.torch;
  if (key.torch.empty() && !claim.ambiguous_torch.empty()) {
    Strings readings = plausible_torches(claim.ambiguous_torch, key);
    // Official builds before 2.6 all lack the C++11 ABI, but containers' have it, so only its
    // absence proves anything.
    if (key.cxx11abi == false)
      std::erase_if(readings, [](const std::string& reading) {
        return Version::of(reading) >= Version::of("2.7");
      });
    if (readings.size() != 1) {
      throw Error(
          Code::usage,
          fmt::format("the name of {} may mean torch {}, and its binaries do not settle which",
                      metadata.name, join(claim.ambiguous_torch, " or ")),
          fmt::format("say which with --key, as in --key torch{}", claim.ambiguous_torch.back()));
    }
    key.torch = readings[0];
    settled.notes.push_back(
        fmt::format("its name may mean torch {}; its binaries show that it is {}",
                    join(claim.ambiguous_torch, " or "), key.torch));
  }
  if (key.torch.empty())
    settled.notes.emplace_back(
        "it links to torch, and nothing says which version; state it with --key, or `apply` will "
        "try the newest and check the symbols");
}

}  // namespace

SettledKey settle_key(const KeyGuess& claim, bool stated, const Binaries& binaries,
                      const Metadata& metadata) {
  SettledKey settled{claim.key};
  Key& key = settled.key;
  const bool about_torch = binaries.links_torch() || metadata.name == "torch";
  if (!about_torch && !stated) drop_what_does_not_apply(settled, claim, binaries);
  settle_backend(settled, binaries);
  if (const GpuCode targets = binaries.decisive_targets(); !targets.empty() || !stated)
    key.gpu = targets.part_for(key.backend).as_in_key();
  if (const auto abi = binaries.cxx11abi()) {
    if (key.cxx11abi && key.cxx11abi != abi)
      settled.notes.push_back(
          fmt::format("it is labelled cxx11abi{}, and its binaries are cxx11abi{}",
                      *abi ? "False" : "True", *abi ? "True" : "False"));
    key.cxx11abi = abi;
  }
  if (about_torch && metadata.name != "torch") settle_torch(settled, claim, metadata);
  const std::string machine = normalize_platform(binaries.machine());
  if (!machine.empty() && !key.platform.empty() && machine != key.platform) {
    throw Error(Code::incompatible,
                fmt::format("{} is tagged {}, and its binaries are for {}", metadata.name,
                            key.platform, machine),
                "ask its publisher for a correct wheel");
  }
  return settled;
}

}  // namespace provision
