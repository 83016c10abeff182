target_sources(stackweave-cli PRIVATE dump.c enlist.c family.c status.c target.c visit.c)
if(SWV_ARCH STREQUAL x86_64)
  target_sources(stackweave-cli PRIVATE calls.c filters.c inject.c landmarks.c masks.c safe_point.c
                 space.c stops.c ticks.c x86_64/frame.c x86_64/machine.c x86_64/mending.c
                 x86_64/stub.S x86_64/tracee.c ../../runtime/agent/filter.c)
else()
  target_sources(stackweave-cli PRIVATE ${SWV_ARCH}/inject.c)
endif()
