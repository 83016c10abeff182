# For find_package(stackweave). Each target's name is also a component.
include("${CMAKE_CURRENT_LIST_DIR}/stackweave-targets.cmake")

foreach(_stackweave_part IN LISTS stackweave_FIND_COMPONENTS)
  if(TARGET stackweave::${_stackweave_part})
    set(stackweave_${_stackweave_part}_FOUND TRUE)
  elseif(stackweave_FIND_REQUIRED_${_stackweave_part})
    set(stackweave_FOUND FALSE)
    set(stackweave_NOT_FOUND_MESSAGE "This installation has no stackweave::${_stackweave_part}.")
  endif()
endforeach()
unset(_stackweave_part)
