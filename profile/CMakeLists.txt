swv_sources(full aliases.c command_line.c filter.c hints.c internals.c merge.c model.c names.c output.c
            output_path.c routines.c rows.c source_file.c
            sources.c text.c titles.c tree.c view.c)

foreach(folder recording report export live diff)
  add_subdirectory(${folder})
endforeach()
