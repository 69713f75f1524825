#pragma once

#include "author/draft.h"
#include "cli/command.h"

namespace provision {

std::string format_markdown(const std::vector<Strings>& rows);

/// `key`, `python`, `torch`, `cuda`, `cxx11abi`, `sm` and `platform`.
Json key_json(const Key& key);

/// Saves a draft, and says what changed in it.
Result save_draft(const Draft& draft);
Result result_of(const Draft::Saved& saved);

}  // namespace provision
