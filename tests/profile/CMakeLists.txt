add_library(profile_fixture STATIC fixture.c)
target_link_libraries(profile_fixture PUBLIC stackweave-static)

foreach(file stacks internals text identity memory merge recording/format recording/known_frames
             recording/recording export/json live/last_thread live/unread_vms live/forks live/take)
  cmake_path(GET file FILENAME name)
  swv_test(profile_${name} SOURCES ${file}.c LIBRARIES profile_fixture stackweave-static)
endforeach()
foreach(name stacks internals identity format recording json)
  set_tests_properties(profile_${name} PROPERTIES LABELS emulated)
  swv_emulate_in_blocks(test_profile_${name})
endforeach()
target_link_libraries(test_profile_format PRIVATE swv_full_deps) # for zlib
target_link_libraries(test_profile_memory PRIVATE swv_diff swv_full_deps) # the last for Jansson
foreach(function malloc calloc realloc reallocarray strndup vasprintf)
  target_link_options(test_profile_memory PRIVATE LINKER:--wrap=${function})
endforeach()

add_executable(make_profile_fixture make_fixture.c)
target_link_libraries(make_profile_fixture PRIVATE profile_fixture)

add_test(NAME profile_fuzz
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/recording/fuzz ${PROJECT_BINARY_DIR}
                 -seed=1 -runs=10000)
add_test(NAME profile_viewers
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/export/viewers ${PROJECT_BINARY_DIR})
set_tests_properties(profile_fuzz profile_viewers PROPERTIES
                     LABELS extra SKIP_RETURN_CODE 77 TIMEOUT 900)

add_executable(make_page_fixtures export/page/make_fixtures.c)
target_link_libraries(make_page_fixtures PRIVATE profile_fixture)
foreach(name diff figures graph history input types)
  add_test(NAME profile_page_${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/export/page/run ${PROJECT_BINARY_DIR} ${name})
  set_tests_properties(profile_page_${name} PROPERTIES
                       LABELS extra SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
add_subdirectory(diff)
