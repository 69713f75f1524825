# Most of the compiler's time goes into the standard library's templates, which every file would
# instantiate again. So neighbouring folders are compiled as one unit, and their files must not
# define the same private name twice. No unit should need more than 1 GiB to compile.

option(PROVISION_UNITY "Compile in a few large units; turn it off for quick rebuilds of one file" ON)

# A folder that is not listed is a unit of its own.
set(unit_commands workflow doctor author builder)
set(unit_applying locking sync check session)
set(unit_solving solve index rows)
set(unit_fetching host store hosting net)
set(unit_formats binary wheel spec)
set(unit_files install project)
set(unit_images image oci audit)

function(compile_in_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PROVISION_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    foreach(unit IN ITEMS commands applying solving fetching formats files images)
      if(group IN_LIST unit_${unit})
        set(group ${unit})
      endif()
    endforeach()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
