#pragma once

#include "spec/backend.h"
#include "util/error.h"

namespace provision {

/// Why a row cannot have one CUDA major.
struct Dissent {
  Backend major;
  /// The package that is for others, if one can be named.
  std::string package;
  Backends its_majors;
  /// The manifest's requirement that has chosen its flavour; empty if none has.
  std::string stated_as;
  /// Otherwise, the solver's reasons.
  std::optional<Error> conflict;
};

/// The conflict of a row that can have no major at all. `champion` is what is for the `usual` one,
/// which may be empty, and `plain` are the names that would get flavours.
Error disagreement(const std::vector<Dissent>& dissents, const Backend& usual,
                   const std::string& champion, const Strings& plain);

}  // namespace provision
