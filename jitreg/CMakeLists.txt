swv_sources(signal guard.c lookup.c vm.c)
swv_sources(core code.c fiber.c lineage.c reclaim.c record.c shape.c tree.c
            publish/gdb.c publish/libgcc.c publish/llvm.c publish/perf.c publish/perf_unwind.c
            publish/program_symbol.c publish/publish.c)
swv_sources(signal import/fde.c import/gdb_id.c import/gdb_image.c import/gdb_list.c
            import/scratch.c)
swv_sources(core import/frames.c)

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
