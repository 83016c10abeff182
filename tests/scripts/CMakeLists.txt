swv_test(check_layers SOURCES layers.c)
