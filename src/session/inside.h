#pragma once

#include "install/environment.h"

namespace provision {

/// A command as it is to be started inside an environment.
struct Inside {
  Strings words;
  Variables variables;

  /// `pip`, also where the command starts it in turn, is the environment's own or says that there
  /// is none. It is never another Python's.
  static Inside of(const Environment& environment, Strings words, const Cache& cache,
                   Reporter& reporter);
};

}  // namespace provision
