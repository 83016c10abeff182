/* Reading a binary's variables, for a host to find the tables of its VM's built-in functions. */
#ifndef SWV_SYMBOLS_FILE_DATA_H
#define SWV_SYMBOLS_FILE_DATA_H

#include "hosts/host.h"
#include "symbols/file.h"

/* Whether the file defines or imports a symbol that `matches` accepts. */
bool swvi_file_has_symbol(const struct file *file, bool (*matches)(const char *name));

/* Copies what the file holds of a range of addresses, and leaves the rest alone. */
void swvi_file_read_range(const struct file *file, uint64_t start, void *bytes, size_t size);

/* Shows the file's variables to naming->list_builtins. Returns 0 or -ENOMEM. */
int swvi_file_list_builtins(struct file *file, const struct swvi_naming *naming,
                            swvi_builtin_fn *each, void *user);

/* Passes on each word of its variables that may point into its code. Returns 0 or -ENOMEM. */
int swvi_file_list_pointers(struct file *file, void (*each)(uint64_t address, void *user),
                            void *user);

#endif
