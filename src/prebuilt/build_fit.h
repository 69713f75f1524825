#pragma once

// Why a build will not do.

#include "prebuilt/prebuilt.h"

namespace provision {

/// Those that hold for every torch.
Mismatches mismatches_here(const Prebuilt& build, const Want& want, const Situation& situation);

/// GPUs that one build would have to serve.
struct GpuNeed {
  GpuHost host;
  bool one_is_enough = false;

  /// All that the situation asks of a package's only build.
  static GpuNeed whole(const Situation& situation, const Key& torch_key);
  /// What it asks of a build that may be one of several.
  static GpuNeed least(const Situation& situation);
  /// What a package's builds must meet between them.
  static std::vector<GpuNeed> parts(const Situation& situation, const Key& torch_key);
};

/// Those that hold for one torch.
Mismatches mismatches_for(const Prebuilt& build, const Key& torch_key, const Situation& situation,
                          const GpuNeed& gpus);

/// What tells the binary check's verdicts on one build apart.
Situation::Id verdict_id(const Key& torch_key, const Situation& situation);

}  // namespace provision
