foreach(name matching verdicts)
  swv_test(diff_${name} SOURCES ${name}.c LIBRARIES swv_diff profile_fixture)
endforeach()
