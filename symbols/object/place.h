/* Asking a JIT where it has loaded the code of a relocatable object. */
#ifndef SWV_SYMBOLS_OBJECT_PLACE_H
#define SWV_SYMBOLS_OBJECT_PLACE_H

#include <stackweave/object.h>

#include "symbols/elf_bytes.h"

/* Writes the answers into the headers of the sections. Returns 0, -ESTALE or -ENOMEM. */
int swvi_object_place(const struct elf_bytes *object, const swv_object_desc *desc);

/* Whether only a weak function led to this address. The code may then be another module's too. */
bool swvi_object_may_share(const struct elf_bytes *object, uint64_t address);

#endif
