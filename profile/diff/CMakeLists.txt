# Only the command compares recordings, so the library does without this and without libm.
add_library(swv_diff STATIC comparison.c entries.c matching.c noise.c page.c pairing.c text.c
            units.c)
target_link_libraries(swv_diff PUBLIC stackweave-static m)
