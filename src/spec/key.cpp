#include "spec/key.h"

#include "spec/torch.h"

namespace provision {

std::string Key::str() const {
  Strings parts;
  if (!torch.empty()) {
    parts.push_back(fmt::format("torch{}{}{}{}", torch, torch_or_higher ? "andhigher" : "",
                                backend.empty() ? "" : "+", backend.variant()));
  } else if (!backend.empty()) {
    parts.push_back(backend.variant());
  }
  if (!python.empty()) parts.push_back(fmt::format("py{}", python.str()));
  if (cxx11abi) parts.emplace_back(*cxx11abi ? "cxx11abiTrue" : "cxx11abiFalse");
  const GpuCode cuda = gpu.cuda_part();
  if (!cuda.native.empty()) parts.push_back("sm" + join(to_strings(cuda.native), "-"));
  if (!cuda.portable.empty()) parts.push_back("ptx" + join(to_strings(cuda.portable), "-"));
  append(parts, to_strings(gpu.hip_targets()));
  if (!platform.empty() && platform != "x86_64") parts.push_back(platform);
  return parts.empty() ? "any" : join(parts, "-");
}

bool Key::is_snapshot() const {
  const Version version = Version::of(torch);
  return version.is_prerelease() || is_ngc_release(version);
}

std::string Key::torch_series() const {
  return torch.empty() || torch_or_higher ? "" : Version::of(torch).prefix(2).str();
}

void Key::fill_from(const Key& other) {
  if (torch.empty()) {
    torch = other.torch;
    torch_or_higher = other.torch_or_higher;
  }
  if (backend.empty()) backend = other.backend;
  if (python.empty()) python = other.python;
  if (!cxx11abi) cxx11abi = other.cxx11abi;
  if (gpu.empty()) gpu = other.gpu;
  if (platform.empty()) platform = other.platform;
}

bool refines(const Key& precise, const Key& rough) {
  const auto is_named = [&](const Arch& arch) { return precise.gpu.names(arch); };
  return refines(precise.torch, rough.torch) && refines(precise.backend, rough.backend) &&
         refines(precise.python, rough.python) && refines(precise.platform, rough.platform) &&
         (!rough.cxx11abi || !precise.cxx11abi || rough.cxx11abi == precise.cxx11abi) &&
         std::ranges::all_of(rough.gpu.native, is_named);
}

bool torch_agrees(const Key& a, const Key& b) {
  if (a.torch.empty() || b.torch.empty() || a.torch == b.torch) return true;
  if (a.torch_or_higher && b.torch_or_higher) return true;
  const Version first = Version::of(a.torch);
  const Version second = Version::of(b.torch);
  if (a.torch_or_higher) return second.prefix(2) >= first.prefix(2);
  if (b.torch_or_higher) return first.prefix(2) >= second.prefix(2);
  if (a.is_snapshot() || b.is_snapshot()) return first == second;
  return first.prefix(2) == second.prefix(2);
}

}  // namespace provision
