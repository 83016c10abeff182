add_library(empty_handler MODULE empty_handler.c)
