#pragma once

#include "check/remedy.h"
#include "doctor/repair_solver.h"

namespace provision {

/// The one CUDA major that a repair gives GPU libraries. `torch` is the backend of the torch that
/// the environment is going to have. Empty if the host runs none.
Backend cuda_for_repair(const Examination& examination, const Backend& torch);

/// What gives a GPU library its flavour for that major, or why it cannot have one.
Either<Mend, std::string> mend_of_flavour(const Remedy& remedy, const Examination& examination,
                                          const Backend& wanted);

}  // namespace provision
