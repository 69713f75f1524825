#pragma once

// Debian 12 has Catch2 version 2, and Ubuntu 24.04 version 3.
#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "util/error.h"
#include "util/text.h"

namespace provision {

/// The message and hint of the Error that `work` throws; empty if it throws none.
template <class Work>
std::string failure_of(const Work& work) {
  try {
    work();
    return "";
  } catch (const Error& error) {
    return fmt::format("{}\n{}", error.what(), error.hint());
  }
}

}  // namespace provision
