#include "prebuilt/trial_locks.h"

#include "resolve/locker.h"
#include "util/interrupt.h"

namespace provision {

TrialLocks::TrialLocks(const Project& project, LockServices services)
    : project_(project),
      services_{.index_client = services.index_client,
                .namesakes = services.namesakes,
                .store = services.store,
                .cache = services.cache,
                .uv = services.uv,
                .reporter = silent_,
                .interpreter = std::move(services.interpreter),
                .describe_source = std::move(services.describe_source)} {}

TrialLocks::Outcome TrialLocks::lock(Row row) {
  row.name = row.key.str();
  const LockRequest request{.row = std::move(row),
                            .requirements = project_.requirements,
                            .constraints = project_.constraints,
                            .editables = project_.editables,
                            .overrides = project_.manifest.overrides,
                            .groups = project_.manifest.groups,
                            .newest_glibc = any_glibc,
                            .without_pytorch_index = without_pytorch_index_};
  try {
    return {lock_row(request, project_.manifest, services_)};
  } catch (const Error& error) {
    throw_if_interrupted();
    return {.failure = error};
  }
}

bool TrialLocks::may_be_on_index(const std::string& name) {
  const IndexRef index = project_.manifest.index_for(name);
  try {
    return index.is_pytorch() || services_.index_client.has_package(index, name);
  } catch (const Error& error) {
    if (error.code() != Code::network) throw;
    return true;
  }
}

}  // namespace provision
