#pragma once

#include "check/remedy.h"
#include "doctor/repair_solver.h"

namespace provision {

/// What gives a GPU library its flavour for this host, or why it cannot have one. `torch` is the
/// backend of the torch that the environment is going to have.
Either<Mend, std::string> mend_of_flavour(const Remedy& remedy, const Examination& examination,
                                          const Backend& torch);

}  // namespace provision
