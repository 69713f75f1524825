# The address of the index named `pypi` when nothing at run time gives a mirror. It is taken from
# pip's built-in default, not from this machine's pip settings.

set(PROVISION_DEFAULT_INDEX "" CACHE STRING "Simple index to use when no mirror is configured")

if(NOT PROVISION_DEFAULT_INDEX)
  foreach(python IN ITEMS ${PROVISION_PYTHON} python3 /usr/bin/python3)
    execute_process(
      COMMAND ${python} -c "from pip._internal.models.index import PyPI; print(PyPI.simple_url)"
      OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(found)
      set(PROVISION_DEFAULT_INDEX ${found} CACHE STRING "Simple index to use when no mirror is configured" FORCE)
      break()
    endif()
  endforeach()
endif()
if(NOT PROVISION_DEFAULT_INDEX)
  message(FATAL_ERROR "Cannot ask pip for its default index. "
                      "Install python3-pip, or pass -DPROVISION_DEFAULT_INDEX=URL.")
endif()
