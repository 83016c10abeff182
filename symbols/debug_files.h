/* Finding the files that hold a binary's debug information. Each is checked before it is used. */
#ifndef SWV_SYMBOLS_DEBUG_FILES_H
#define SWV_SYMBOLS_DEBUG_FILES_H

#include <elfutils/libdw.h>

#include "symbols/image.h"
#include "symbols/resolver.h"

/*
 * Opens the separate debug file, and returns its interned path or NULL. If `binary` is closed, the
 * search goes by the build ID alone.
 */
const char *swvi_debug_file_open(swv_resolver *resolver, const struct image *binary,
                                 const char *binary_path, struct build_id id, struct image *debug);

/* Does the same for the file in which dwz puts what several debug files share. */
const char *swvi_shared_debug_file_open(swv_resolver *resolver, const char *link,
                                        const char *debug_path, struct build_id id,
                                        struct image *shared);

/* Unpacks MiniDebugInfo. Returns 0, -ENOENT (there is none) or -ENOEXEC. */
int swvi_mini_debug_open(const struct image *binary, struct image *mini);

#endif
