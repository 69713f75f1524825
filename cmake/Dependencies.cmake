# Every library comes from the distribution; bootstrap/packages.sh lists the packages.

if(PROVISION_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  set(OPENSSL_USE_STATIC_LIBS ON)
endif()

find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_library(CURL_LIBRARY curl REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)
find_library(YAML_LIBRARY yaml-cpp REQUIRED)
find_path(CURL_INCLUDE curl/curl.h REQUIRED)
foreach(header IN ITEMS isa-l/igzip_lib.h toml++/toml.h boost/process/child.hpp CLI/CLI.hpp
                        spdlog/logger.h nlohmann/json.hpp fmt/format.h utf8.h yaml-cpp/yaml.h)
  string(MAKE_C_IDENTIFIER "HEADER_${header}" found)
  find_path(${found} ${header} REQUIRED)
endforeach()

add_library(provision_dependencies INTERFACE)
target_include_directories(provision_dependencies SYSTEM INTERFACE ${CURL_INCLUDE})
target_compile_definitions(provision_dependencies INTERFACE SPDLOG_FMT_EXTERNAL)
target_link_libraries(provision_dependencies INTERFACE ${CURL_LIBRARY} ${ISAL_LIBRARY} ${YAML_LIBRARY})

if(PROVISION_STATIC)
  find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
  find_library(ZLIB_LIBRARY z REQUIRED)
  find_library(FMT_LIBRARY fmt REQUIRED)
  # The same flags as the development build, so that ccache serves both.
  target_compile_definitions(provision_dependencies INTERFACE FMT_SHARED)
  set_source_files_properties(src/net/http.cpp PROPERTIES COMPILE_DEFINITIONS PROVISION_STATIC
                              SKIP_PRECOMPILE_HEADERS ON)
  target_link_libraries(provision_dependencies INTERFACE ${NGHTTP2_LIBRARY} ${ZLIB_LIBRARY} ${FMT_LIBRARY})
  target_link_options(provision_dependencies INTERFACE -static -s)
else()
  find_package(fmt REQUIRED)
  target_link_libraries(provision_dependencies INTERFACE fmt::fmt)
endif()
target_link_libraries(provision_dependencies INTERFACE OpenSSL::SSL OpenSSL::Crypto Threads::Threads)
