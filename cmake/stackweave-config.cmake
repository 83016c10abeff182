# For find_package(stackweave). Each target's name is also a component.

# The targets' file finds the prefix by going up from its own path. Through a link such as
# /lib -> /usr/lib that would give the wrong folder, so links are resolved first.
get_filename_component(_stackweave_dir "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_stackweave_dir}/stackweave-targets.cmake")
unset(_stackweave_dir)

foreach(_stackweave_part IN LISTS stackweave_FIND_COMPONENTS)
  if(TARGET stackweave::${_stackweave_part})
    set(stackweave_${_stackweave_part}_FOUND TRUE)
  elseif(stackweave_FIND_REQUIRED_${_stackweave_part})
    set(stackweave_FOUND FALSE)
    set(stackweave_NOT_FOUND_MESSAGE "This installation has no stackweave::${_stackweave_part}.")
  endif()
endforeach()
unset(_stackweave_part)
