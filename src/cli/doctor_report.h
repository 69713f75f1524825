#pragma once

#include "doctor/examination.h"

namespace provision {

Json examination_json(const Examination& examination);

std::string facts_text(const Examination& examination);
/// Findings that differ only in their files are told as one, unless `each` is set.
std::string findings_text(const Findings& findings, bool with_notes, bool each);
/// What follows the findings. `why_no_imports` is empty if the imports were tried.
std::string conclusion_text(const Examination& examination, bool with_notes,
                            const std::string& why_no_imports);

/// For a bug tracker, so it has no secrets. `repair` is what `--fix` has said.
std::string examination_markdown(const Examination& examination, const std::string& repair,
                                 const std::string& why_no_imports);

}  // namespace provision
