# Every library comes from the system. bootstrap/packages.sh lists the distribution's packages.

if(PROVISION_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  set(OPENSSL_USE_STATIC_LIBS ON)
endif()

add_library(provision_dependencies INTERFACE)
set(missing "")

# need(NAME HEADER [LIBRARY]). What is not found goes into `missing`, so that one error names it all.
function(need name header)
  string(MAKE_C_IDENTIFIER "${name}" id)
  find_path(${id}_HEADERS ${header} PATH_SUFFIXES ${name})
  if(ARGN)
    find_library(${id}_LIBRARY ${ARGN})
  endif()
  if(NOT ${id}_HEADERS OR (ARGN AND NOT ${id}_LIBRARY))
    set(missing ${missing} ${name} PARENT_SCOPE)
    return()
  endif()
  target_include_directories(provision_dependencies SYSTEM INTERFACE ${${id}_HEADERS})
  target_link_libraries(provision_dependencies INTERFACE ${${id}_LIBRARY})
endfunction()

need(libcurl curl/curl.h curl)
need(ISA-L isa-l/igzip_lib.h isal)
need(yaml-cpp yaml-cpp/yaml.h yaml-cpp)
need(fmt fmt/format.h fmt)
need(toml++ toml++/toml.h)
need(Boost boost/version.hpp)
need(CLI11 CLI/CLI.hpp)
need(spdlog spdlog/logger.h)
need(nlohmann-json nlohmann/json.hpp)
need(utf8cpp utf8.h)
if(PROVISION_STATIC)
  need(nghttp2 nghttp2/nghttp2.h nghttp2)
  need(zlib zlib.h z)
endif()

find_package(Threads REQUIRED)
find_package(OpenSSL 3 QUIET)
if(NOT OpenSSL_FOUND)
  list(APPEND missing "OpenSSL 3")
endif()
if(Boost_HEADERS)
  file(STRINGS ${Boost_HEADERS}/boost/version.hpp boost_version REGEX "^#define BOOST_VERSION ")
  string(REGEX MATCH "[0-9]+" boost_version "${boost_version}")
  # Older ones need the compiled Boost.Filesystem.
  if(boost_version LESS 107800)
    list(APPEND missing "Boost 1.78 or later")
  endif()
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "Cannot find the development files of: ${missing}. "
                      "On Debian and Ubuntu, `bootstrap/packages.sh build` installs them.")
endif()

# The static build has FMT_SHARED too, so that ccache serves both.
target_compile_definitions(provision_dependencies INTERFACE SPDLOG_FMT_EXTERNAL FMT_SHARED)
target_link_libraries(provision_dependencies INTERFACE OpenSSL::SSL OpenSSL::Crypto Threads::Threads)

if(PROVISION_STATIC)
  set_source_files_properties(src/net/http.cpp PROPERTIES COMPILE_DEFINITIONS PROVISION_STATIC
                              SKIP_PRECOMPILE_HEADERS ON)
  target_link_options(provision_dependencies INTERFACE -static -s)
  # What a static OpenSSL calls differs between distributions.
  execute_process(COMMAND ${CMAKE_NM} --undefined-only ${OPENSSL_CRYPTO_LIBRARY}
                  OUTPUT_VARIABLE called ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  set(symbols ZSTD_compress jent_read_entropy inflate)
  set(libraries zstd jitterentropy z)
  foreach(symbol library IN ZIP_LISTS symbols libraries)
    if(called MATCHES " ${symbol}")
      find_library(${library}_FOR_OPENSSL ${library} REQUIRED)
      target_link_libraries(OpenSSL::Crypto INTERFACE ${${library}_FOR_OPENSSL})
    endif()
  endforeach()
endif()
