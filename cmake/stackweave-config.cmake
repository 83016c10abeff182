# For find_package(stackweave). Each target's name is also a component.

# Reached through a link such as /lib -> /usr/lib, the targets would work out the wrong prefix.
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
