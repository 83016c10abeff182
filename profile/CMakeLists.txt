swv_sources(full filter.c model.c names.c output.c rows.c text.c tree.c view.c)

foreach(folder recording report export live)
  add_subdirectory(${folder})
endforeach()
