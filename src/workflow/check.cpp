#include "workflow/check.h"

#include "rows/alternatives.h"
#include "session/probe.h"
#include "spec/cuda.h"

namespace provision {

RowVerdict check_row(Workspace& workspace, const LockedRow& row, const CheckPolicy& policy) {
  const Manifest& manifest = workspace.project.manifest;
  const FitTerms fit{policy.skipped, workspace.project.group_names(), true};
  const Host host = stated_host(workspace.session.settings, row.key.platform);
  RowJudge judge(workspace.session, {row_of(row, !manifest.rows.empty()), row.digest, &row},
                 {.policy = policy,
                  .fit = fit,
                  .index_client = &workspace.index_client,
                  .gpus = host.gpu.archs()});
  return judge.on(host);
}

std::vector<GpuModel> gpus_for_matrix(Workspace& workspace) {
  std::vector<GpuModel> gpus = common_gpus_for({});
  for (const Candidate& candidate : with_alternatives(workspace.candidates())) {
    for (const GpuModel& gpu : common_gpus_for(candidate.key().backend)) add_unique(gpus, gpu);
  }
  return gpus;
}

std::vector<MatrixLine> matrix(Workspace& workspace, const std::vector<GpuModel>& gpus) {
  const std::vector<Candidate> candidates = with_alternatives(workspace.candidates());
  const CheckPolicy policy = CheckPolicy().for_project(workspace.project);
  std::vector<MatrixLine> lines;
  for (const Candidate& candidate : candidates) {
    if (!candidate.row.is_complete() && !candidate.row.declared) continue;
    if (candidate.locked == nullptr)
      workspace.session.reporter.warn(
          "rows that are not locked are judged by their keys alone; after `provision lock` their "
          "binaries count too");
    const Key& key = candidate.key();
    MatrixLine line{candidate.row.name,
                    key.backend.is_cuda() ? minimum_driver(key.backend.str()) : ""};
    RowJudge judge(workspace.session, candidate, {policy, {policy.skipped}});
    for (const GpuModel& gpu : gpus) {
      const RowVerdict verdict = judge.on({.platform = key.platform, .gpu = {{gpu}}});
      line.runs.push_back(verdict.works());
      if (line.unread.empty()) line.unread = verdict.unread;
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace provision
