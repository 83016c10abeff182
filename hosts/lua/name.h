/* A function's name, as both VMs build it and hand it to a frame. Signal-safe. */
#ifndef SWV_HOSTS_LUA_NAME_H
#define SWV_HOSTS_LUA_NAME_H

#include <string.h>

#include <stackweave/vm.h>

#include "base/digest.h"
#include "base/utf8.h"

#define SWVI_NAME_SIZE 64

struct swvi_name {
    char text[SWVI_NAME_SIZE];
};

/*
 * Appends the `length` bytes at `from` in the VM, and returns whether there were any and they could
 * be read. If they do not fit, the name ends in "...#" and a digest of the whole. Nothing else
 * tells apart the closures that a binding library makes of one C function.
 */
bool swvi_name_append_read(char name[static SWVI_NAME_SIZE], swv_walk *walk, swvi_read_fn *read,
                           uintptr_t from, size_t length);

/* Appends as much of the text as fits. If that splits a character, swvi_name_give removes it. */
static inline void swvi_name_append(struct swvi_name *name, const char *text)
{
    size_t used = strlen(name->text), length = strnlen(text, sizeof name->text - 1 - used);
    memcpy(name->text + used, text, length);
    name->text[used + length] = '\0';
}

/* Makes the frame point to the name, or to none if the name is empty. */
static inline void swvi_name_give(struct swvi_name *name, swv_vm_frame *frame)
{
    size_t length = strlen(name->text);
    if (length == sizeof name->text - 1) {
        length = swvi_utf8_whole_length(name->text, length);
        name->text[length] = '\0';
    }
    frame->name = length ? name->text : NULL;
    frame->name_length = length;
}

#endif
