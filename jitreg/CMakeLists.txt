swv_sources(signal guard.c lookup.c vm.c)
swv_sources(core code.c fiber.c reclaim.c record.c shape.c tree.c ../cfi/write.c
            publish/gdb.c publish/libgcc.c publish/perf.c publish/publish.c)

# LLVM's library has a header of the same name, without dynamic tables.
include(CheckSymbolExists)
if(STACKWEAVE_LIBUNWIND)
  check_symbol_exists(_U_QP_TRUE libunwind.h SWV_HAVE_LIBUNWIND_TABLES)
endif()
if(STACKWEAVE_LIBUNWIND AND SWV_HAVE_LIBUNWIND_TABLES)
  swv_sources(core publish/libunwind.c)
else()
  swv_sources(core publish/no_libunwind.c)
endif()

# The parts of the registration API that stand on the weaver.
swv_sources(signal ../weave/interpreter.c)
swv_sources(core ../weave/declare.c ../weave/${SWV_ARCH}/verify.c)
if(SWV_ARCH STREQUAL x86_64)
  swv_sources(core ../weave/x86_64/shadow.c ../weave/x86_64/stepped_call.S)
endif()
