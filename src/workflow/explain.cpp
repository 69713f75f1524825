#include "workflow/explain.h"

#include "check/row_verdict.h"
#include "session/probe.h"

namespace provision {
namespace {

/// Takes the first row whose binaries pass, and notes what stops those before it.
void choose_by_binaries(Workspace& workspace, const Destination& destination,
                        const std::vector<Candidate>& rows, const CheckPolicy& policy,
                        Explanation& explanation) {
  const RowSelector& selector = explanation.selector;
  std::map<std::string, RowVerdict> of_families;
  for (const Candidate& candidate : rows) {
    if (of_families[candidate.row.base_name()].rules_out(candidate.key())) continue;
    Environment environment =
        destination.environment()
            ? *destination.environment()
            : likely_venv(workspace.session, destination, candidate.key().python);
    const LockedRow row =
        candidate.locked == nullptr ? LockedRow{} : candidate.locked->renamed(candidate.row.name);
    environment.variables = row.variables_in(workspace.project.manifest);
    CheckPolicy own = policy;
    own.nvcc = candidate.row.nvcc;
    RowVerdict verdict =
        RowJudge(workspace.session, candidate, {own, selector.terms.named(), environment})
            .on(selector.host);
    if (!verdict.refusal && selector.order.row.empty())
      verdict.refusal = refusal_to_replace_torch(row, selector.host);
    if (verdict.works()) {
      explanation.stop.reset();
      explanation.chosen = candidate.row.name;
      explanation.locked = candidate.locked != nullptr;
      explanation.unread = verdict.unread;
      return;
    }

    if (!explanation.stop) explanation.stop = verdict.refusal_with_way_out();
    for (const Finding& finding : verdict.findings) {
      if (policy.refuses(finding, row))
        explanation.mismatches[row.name].push_back(
            {.of = Mismatch::Of::row, .part = Part::binaries, .finding = finding});
    }
    // What `apply` would come to with other versions, only locking can show.
    if (selector.order.may_lock() && !verdict.limits.empty()) return;
    if (verdict.rules_out_family) of_families[candidate.row.base_name()] = verdict;
  }
}

}  // namespace

Explanation explain(Workspace& workspace, const std::string& row, const CheckPolicy& asked) {
  const Project& project = workspace.project;
  const Destination destination = workspace.destination(Destination::Access::read);
  Explanation explanation{workspace.selector(destination, usual_rows_from(project))};
  RowSelector& selector = explanation.selector;
  const CheckPolicy policy = asked.for_project(project);
  selector.terms = {policy.skipped};
  selector.take_order({row, project.is_sealed_bundle(), workspace.session.settings.network.offline},
                      workspace.session.reporter);
  for (const Candidate& candidate : selector.candidates)
    explanation.mismatches[candidate.row.name] =
        mismatches_of(candidate, selector.host, selector.terms);

  std::vector<Candidate> rows;
  try {
    rows = or_throw(selector.rows_to_try(project, destination.environment(),
                                         workspace.builder.lock_services(), false));
  } catch (const Error& error) {
    explanation.stop = error;
  }
  choose_by_binaries(workspace, destination, rows, policy, explanation);
  return explanation;
}

}  // namespace provision
