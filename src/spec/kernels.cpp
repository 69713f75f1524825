#include "spec/kernels.h"

#include "embedded/kernels.toml.h"
#include "util/toml.h"

namespace provision {
namespace {

std::vector<int> capabilities_in(const Toml& list) {
  return each_of(list.items, [](const Toml& item) { return static_cast<int>(item.number); });
}

KernelFacts::Prebuilt parse_prebuilt_kernels(const Toml& table) {
  KernelFacts::Prebuilt prebuilt{.sources = table["sources"].strings(),
                                 .for_all = table["for-all"].text,
                                 .for_each = table["for-each"].text,
                                 .pinned_with = table["pinned-with"].strings()};
  for (const Toml& major : table["by-major"].items)
    prebuilt.by_major[static_cast<int>(to_number(major.name).value())] = major.text;
  return prebuilt;
}

KernelFacts parse_kernel_facts(const Toml& table) {
  KernelFacts facts{.name = table.name,
                    .uses_ninja = !table["ninja"] || table["ninja"].is_true(),
                    .oldest_gpu = static_cast<int>(table["oldest-gpu"].number),
                    .not_for = capabilities_in(table["not-for"]),
                    .named_only = capabilities_in(table["named-only"]),
                    .built_apart = capabilities_in(table["built-apart"])};
  if (table["compiles"].text == "always") facts.compiles = KernelFacts::Compiles::always;
  if (table["compiles"].text == "unless-pinned")
    facts.compiles = KernelFacts::Compiles::unless_pinned;
  if (table["versions"]) facts.versions = Specifier::parse(table["versions"].text).value();
  if (table["prebuilt"]) facts.prebuilt = parse_prebuilt_kernels(table["prebuilt"]);
  return facts;
}

}  // namespace

bool KernelFacts::Prebuilt::has_part(const std::string& package) const {
  return package == for_all || package.starts_with(for_each) ||
         includes(std::views::values(by_major), package);
}

const std::vector<KernelFacts>& KernelFacts::all() {
  static const std::vector<KernelFacts> table =
      each_of(parse_toml(embedded::kernels_toml, "kernels.toml").items, parse_kernel_facts);
  return table;
}

const KernelFacts& KernelFacts::of(const std::string& package) {
  static const KernelFacts none;
  const KernelFacts* facts = find_named(all(), package);
  return facts == nullptr ? none : *facts;
}

bool KernelFacts::supports(const Version& version, const Arch& gpu) const {
  return !is_about(version) || !gpu.runs_cuda() ||
         (gpu.number >= oldest_gpu && !includes(not_for, gpu.number));
}

bool KernelFacts::supports(const Version& version, const Arch& gpu, const GpuCode& code) const {
  const bool has_to_name_it =
      is_about(version) && includes(named_only, gpu.number) && !code.empty();
  return supports(version, gpu) && (!has_to_name_it || code.names(gpu));
}

bool is_prebuilt_kernels(const std::string& package) {
  return std::ranges::any_of(KernelFacts::all(), [&](const KernelFacts& facts) {
    return facts.prebuilt && facts.prebuilt->has_part(package);
  });
}

}  // namespace provision
