if(PROVISION_FUZZ)
  add_library(parsers STATIC fuzz/targets.cpp)
  target_include_directories(parsers PUBLIC .)
  target_link_libraries(parsers PUBLIC provision_core)
  add_custom_target(fuzzers)
  foreach(target IN ITEMS elf fatbin hip zip metadata key index requirements python)
    add_executable(fuzz_${target} fuzz/main.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE FUZZ_TARGET=fuzz_${target})
    target_link_libraries(fuzz_${target} PRIVATE parsers -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${target})
  endforeach()
  return()
endif()

# Test code is compiled for speed of compiling.
add_compile_options(-O0)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit_tests ${unit_sources} unit/main.cpp fuzz/targets.cpp)
compile_in_units(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE provision_core)
find_package(Catch2 REQUIRED)
target_link_libraries(unit_tests PRIVATE Catch2::Catch2)

add_executable(oracle support/oracle.cpp)
target_link_libraries(oracle PRIVATE provision_core)

add_executable(fail_call support/fail_call.cpp)

set(PROVISION_TEST_PYTHON ${CMAKE_SOURCE_DIR}/build/tools/bin/python CACHE FILEPATH
    "A Python with tests/requirements.txt installed")
add_test(NAME unit COMMAND unit_tests)
add_test(NAME cli COMMAND ${PROVISION_TEST_PYTHON} -m pytest tests/cli -q -n auto
         WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
set_tests_properties(cli PROPERTIES ENVIRONMENT PROVISION_BINARY=$<TARGET_FILE:provision> TIMEOUT 3600)
