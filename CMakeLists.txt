cmake_minimum_required(VERSION 3.22)
project(provision VERSION 0.3.0 LANGUAGES CXX)

option(PROVISION_TESTS "Build the tests" OFF)
option(PROVISION_WERROR "Treat compiler warnings as errors" OFF)
option(PROVISION_STATIC "Link statically, against the libraries that bootstrap/release.sh builds" OFF)
option(PROVISION_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(PROVISION_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O2 takes half as long again to compile, which only a release is worth. Inlining
# more than small functions would only make it a larger download.
if(PROVISION_STATIC)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -fno-inline-functions -ffunction-sections")
else()
  set(CMAKE_CXX_FLAGS_RELEASE "-O1")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/DefaultIndex.cmake)
include(cmake/Embed.cmake)
include(cmake/Unity.cmake)

configure_file(src/util/config.h.in generated/util/config.h)
embed_files(src/*/*.py src/*/*.sh src/*/*.toml schema/*.json)

file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.cpp)
add_library(provision_core STATIC ${core_sources})
target_include_directories(provision_core PUBLIC src ${CMAKE_BINARY_DIR}/generated)
target_link_libraries(provision_core PUBLIC provision_dependencies)
compile_in_units(provision_core ${core_sources})
target_precompile_headers(provision_core PRIVATE
  <algorithm> <atomic> <chrono> <condition_variable> <deque> <filesystem> <functional> <map>
  <memory> <mutex> <optional> <set> <string> <thread> <unordered_map> <unordered_set> <vector>
  <fmt/format.h> <nlohmann/json.hpp>)
# These have heavy headers of their own. Apart, they start at once, and leave no long unit for last.
set_source_files_properties(src/util/toml.cpp src/util/process.cpp src/util/reporter.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

add_executable(provision src/main.cpp)
target_link_libraries(provision PRIVATE provision_core)

install(TARGETS provision)
install(DIRECTORY schema/ DESTINATION ${CMAKE_INSTALL_DATADIR}/provision/schema)
if(NOT CMAKE_CROSSCOMPILING)
  include(cmake/Completions.cmake)
endif()

if(PROVISION_TESTS OR PROVISION_FUZZ)
  enable_testing()
  add_subdirectory(tests)
endif()
