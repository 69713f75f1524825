#pragma once

// Why a build will not do. Each objection follows the build's name, as in "is for Python 3.11".

#include "prebuilt/prebuilt.h"
#include "prebuilt/situation.h"

namespace provision {

/// Those that hold for every torch.
Strings objections_here(const Prebuilt& build, const Want& want, const Situation& situation);

/// GPUs that one build would have to serve.
struct GpuNeed {
  GpuHost host;
  bool one_is_enough = false;

  /// All that the situation asks of a package's only build.
  static GpuNeed whole(const Situation& situation, const Key& target);
  /// What it asks of a build that may be one of several.
  static GpuNeed least(const Situation& situation);
  /// What a package's builds must meet between them.
  static std::vector<GpuNeed> parts(const Situation& situation, const Key& target);
};

/// Those that hold for one target.
Strings objections_for(const Prebuilt& build, const Key& target, const Situation& situation,
                       const GpuNeed& gpus);

/// What tells the binary check's verdicts on one build apart.
std::string verdict_id(const Key& target, const Situation& situation);

}  // namespace provision
