#pragma once

#include "doctor/examination.h"

namespace provision {

Json examination_json(const Examination& examination);
/// Notes are only counted, unless `with_notes`.
std::string examination_text(const Examination& examination, bool with_notes);
/// For strangers to read, so with no secret and no home folder in it.
std::string examination_markdown(const Examination& examination, const std::string& repair);

}  // namespace provision
