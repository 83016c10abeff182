#include "cli/catch/jit_names.h"

#include <stdlib.h>

#include "cli/cli.h"
#include "runtime/crash/wire.h"
#include "symbols/jit_files/identity.h"
#include "symbols/resolve.h"

static bool read_lineage(struct swvi_generation *first)
{
    const char *text = getenv(LINEAGE_VARIABLE);
    struct swvi_map_state *map = &first->before;
    return text && sscanf(text, LINEAGE_FORMAT, &first->pid, &first->began_ns, &map->inode,
                          &map->size, &map->changed_ns, &map->digest) == 6;
}

static void read_files(struct swvi_catch_jit_names *jit)
{
    struct swvi_generation first = {0};
    struct swvi_jit_process process;
    char directory[32];
    jit->is_read = true;
    swvi_jit_names_init(&jit->names);
    if (!swvi_jit_process_find(jit->pid, read_lineage(&first) ? &first : NULL, &process))
        return;
    snprintf(directory, sizeof directory, "/proc/%d/cwd", jit->pid);
    process.directory = directory;
    struct swvi_jit_files *files = swvi_jit_files_open(&process);
    if (!files)
        return;
    swvi_jit_files_read(files, true, &jit->names);
    if (swvi_jit_files_refusal(files))
        swvi_warn("%s", swvi_jit_files_refusal(files));
    swvi_jit_files_close(files);
}

void swvi_catch_name_generated(struct swvi_catch_jit_names *jit, swv_source_frame *frame)
{
    if (!jit->pid || !swvi_is_unnamed_code(frame))
        return;
    if (!jit->is_read)
        read_files(jit);
    struct swvi_jit_answer answer =
        swvi_jit_names_find(&jit->names, swvi_code_address(frame), FOREVER);
    if (!jit->names.pool.exhausted)
        *frame = swvi_jit_answer_apply(&answer, *frame);
}

void swvi_catch_jit_names_free(struct swvi_catch_jit_names *jit)
{
    if (jit->is_read)
        swvi_jit_names_free(&jit->names);
}
