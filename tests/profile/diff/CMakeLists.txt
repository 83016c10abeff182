foreach(name matching verdicts)
  swv_test(diff_${name} SOURCES ${name}.c LIBRARIES swv_diff profile_fixture)
endforeach()

add_executable(make_diff_fixtures make_fixtures.c)
target_link_libraries(make_diff_fixtures PRIVATE profile_fixture)
