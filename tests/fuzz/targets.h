#pragma once

// Each feeds any bytes to a parser. Refusing them with an Error is fine; anything else that
// escapes is a fault. libFuzzer and the seeded mutation tests both call these.

#include <string_view>

namespace provision {

/// Each returns whether the parser accepted the bytes.
bool fuzz_elf(std::string_view bytes);
bool fuzz_fatbin(std::string_view bytes);
bool fuzz_hip(std::string_view bytes);
bool fuzz_zip(std::string_view bytes);
bool fuzz_metadata(std::string_view bytes);
bool fuzz_key(std::string_view bytes);
bool fuzz_python(std::string_view bytes);
bool fuzz_index(std::string_view bytes);
bool fuzz_requirements(std::string_view bytes);

}  // namespace provision
