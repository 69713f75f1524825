#include "workflow/add_kernels.h"

#include "builder/targets.h"
#include "rows/alternatives.h"
#include "solve/prebuilt_kernels.h"
#include "spec/kernels.h"
#include "util/interrupt.h"
#include "workflow/workspace.h"

namespace provision {
namespace {

/// Those of --gpu or else this host, and those that the manifest's rows are declared for.
Archs gpus_in_question(const Host& host, const Manifest& manifest) {
  Archs gpus = host.gpu.cuda_part().archs();
  for (const DeclaredRow& row : manifest.rows) {
    for (const Arch& arch : row.key.gpu.cuda_part().native) gpus.push_back(arch.processor());
  }
  sort_unique(gpus);
  return gpus;
}

void add_kernels(const KernelFacts& facts, Session& session, Draft& draft) {
  Workspace workspace(session, draft.project(session.http));
  const Manifest& manifest = workspace.project.manifest;
  const auto is_its_source = [&](const Source& source) {
    return includes(facts.prebuilt.value().sources, source.name);
  };
  if (std::ranges::none_of(sources_of(session, workspace.project), is_its_source)) return;
  const Host host = host_for_builds(session, draft.location());
  const Archs gpus = those(gpus_in_question(host, manifest), [&](const Arch& gpu) {
    return !includes(manifest.kernels.value_or(Archs{}), gpu);
  });
  if (gpus.empty()) {
    if (!manifest.kernels)
      session.reporter.note(
          fmt::format("with --gpu, this also pins the prebuilt kernels of {}", facts.name));
    return;
  }

  const RowSelector selector =
      workspace.selector(workspace.destination(Destination::Access::read), RowsFrom::manifest);
  const ProjectLocker locker = workspace.locker();
  const LockedRow row = or_throw(locker.rehearse(with_cuda_for(host, selector.best("").row)));
  GpuCode served;
  Strings names;
  uint64_t size = 0;
  for (const Arch& gpu : gpus) {
    LockedRow with_kernels = row;
    const auto parts = add_prebuilt_kernels(with_kernels, {gpu}, {}, locker.services());
    if (!parts.empty()) served.native.push_back(gpu);
    for (const LockedPackage& part : parts) {
      if (!includes(names, part.name)) size += part.size;
      add_unique(names, part.name);
    }
  }
  if (served.empty()) return;
  for (const Arch& gpu : served.native) draft.put_in_list("kernels", "sm" + gpu.str());
  session.reporter.note(fmt::format(
      "{} gets its prebuilt kernels for {}, which take {} to download: {}. With kernels = [], it "
      "compiles them at first use",
      facts.name, served.describe(), human_bytes(size), join(names, ", ")));
}

}  // namespace

void add_kernels_for(const Strings& names, Session& session, Draft& draft) {
  if (session.settings.network.offline || draft.original().kernels == Archs{}) return;
  for (const KernelFacts& facts : KernelFacts::all()) {
    const auto brings_it = [&](const std::string& name) {
      return facts.prebuilt && (name == facts.name || includes(facts.prebuilt->pinned_with, name));
    };
    try {
      if (std::ranges::any_of(names, brings_it)) add_kernels(facts, session, draft);
    } catch (const Error& error) {
      throw_if_interrupted();
      session.reporter.warn(fmt::format("the prebuilt kernels of {} are not pinned: {}", facts.name,
                                        error.headline()));
    }
  }
}

}  // namespace provision
