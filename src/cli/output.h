#pragma once

#include "author/draft.h"
#include "cli/command.h"

namespace provision {

std::string format_markdown(const std::vector<Strings>& rows);

/// `key`, `python`, `torch`, `cuda`, `cxx11abi`, `sm` and `platform`.
Json key_json(const Key& key);

/// The last line of `apply` and of `doctor`. `why_none` is empty if the imports were tried.
std::string describe_imports(const Strings& imported, const Strings& not_imported,
                             const std::string& why_none);

/// With no control characters, and fitted to the terminal unless it `is_verbatim`.
std::string for_stdout(const std::string& text, bool is_verbatim);
/// Writes to stdout at once.
void print(const std::string& text);

/// Saves a draft, and says what changed in it.
Result save_draft(const Draft& draft);
Result result_of(const Draft::Saved& saved);

}  // namespace provision
