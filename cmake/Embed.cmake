# Makes each matching file available as `provision::embedded::NAME_EXT` in "embedded/NAME.EXT.h",
# so that scripts stay real files that linters can read.

function(embed_files)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  foreach(path IN LISTS paths)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER ${name} identifier)
    file(READ ${path} text)
    file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/generated/embedded/${name}.h @ONLY CONTENT
"#pragma once
namespace provision::embedded {
inline constexpr const char* @identifier@ = R\"embedded(@text@)embedded\";
}
")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
endfunction()
