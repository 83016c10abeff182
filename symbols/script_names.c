#include "symbols/script_names.h"

#include <stdlib.h>
#include <string.h>

#include "hosts/table.h"
#include "symbols/script_file.h"

struct definition {
    uint64_t first_line;
    int32_t last_line;
    const char *name; /* interned; NULL if it has none */
};

struct script {
    const struct definition *definitions; /* NULL for good once the text is in doubt */
    size_t count;
    struct stat status; /* of the first file that was seen at its path, or zero */
    uint64_t checked_ns;
    bool varies; /* more than one text has had this path */
};

struct listing {
    struct pool *pool;
    VECTOR(struct definition) found;
};

static void add_definition(const struct swvi_script_function *function, void *user)
{
    struct listing *listing = user;
    struct definition definition = {(uint64_t)function->first_line, function->last_line, NULL};
    if (function->name_length)
        definition.name = swvi_intern_bytes(listing->pool, function->name, function->name_length);
    (void)PUSH(listing->pool, listing->found, definition);
}

static void read_script(struct swvi_process *process, const struct swvi_naming *naming,
                        const char *source, struct script *script)
{
    char *text = swvi_script_read(process, source, &script->status);
    struct listing listing = {.pool = &process->resolver->pool};
    if (text &&
        naming->list_functions(text, (size_t)script->status.st_size, add_definition, &listing) < 0)
        listing.pool->exhausted = true;
    struct definition *found = listing.found.items;
    script->count = listing.found.count;
    swvi_sort_by_key(found, script->count, sizeof *found);
    if (script->count)
        script->definitions = swvi_pool_copy(&process->pool, found, script->count * sizeof *found);
    free(found);
    free(text);
}

static bool was_written_after(const struct stat *status, uint64_t taken_ns)
{
    uint64_t age_ns = swvi_clock_ns(CLOCK_MONOTONIC) - taken_ns;
    return swvi_to_ns(status->st_ctim) > swvi_clock_ns(CLOCK_REALTIME) - age_ns;
}

static void check_script(struct swvi_process *process, const char *source, struct script *script,
                         uint64_t taken_ns)
{
    if (script->definitions && swvi_script_unchanged(process, source, &script->status))
        return;
    script->definitions = NULL;
    struct stat now;
    if (!swvi_script_stat(process, source, &now))
        return;
    if (!script->status.st_mode)
        script->status = now;
    script->varies = !swvi_same_file(&now, &script->status) || was_written_after(&now, taken_ns);
}

/* One look at the file answers for every stack that was taken before it. */
static struct script *script_at(struct swvi_process *process, const struct swvi_naming *naming,
                                const char *source, uint64_t taken_ns)
{
    struct script *script = swvi_table_get(&process->scripts, (uintptr_t)source, 0);
    if (!script) {
        if (!(script = swvi_pool_alloc(&process->pool, sizeof *script)))
            return NULL;
        swvi_table_put(&process->pool, &process->scripts, (uintptr_t)source, 0, script);
        read_script(process, naming, source, script);
    }
    if (!script->varies && taken_ns >= script->checked_ns) {
        script->checked_ns = swvi_clock_ns(CLOCK_MONOTONIC);
        check_script(process, source, script, taken_ns);
    }
    return script;
}

/* The host that can read the frame's script, if the frame needs a name from there. */
static const struct swvi_naming *reader_of_script(const swv_frame *frame)
{
    const uint32_t flags = SWV_FRAME_NAME_HINT | SWV_FRAME_SOURCE_FILE;
    if ((frame->flags & flags) != flags || frame->first_line <= 0)
        return NULL;
    const struct swvi_naming *naming = swvi_naming_for(frame->vm);
    return naming && naming->list_functions ? naming : NULL;
}

static bool can_be_running(const struct definition *definition, const swv_frame *frame)
{
    return frame->line <= definition->last_line || frame->flags & SWV_FRAME_APPROXIMATE;
}

static const char *defined_name(struct swvi_process *process, struct script *script,
                                const swv_frame *frame)
{
    const struct definition *all = script->definitions;
    uint64_t line = (uint64_t)frame->first_line;
    size_t first = swvi_count_below(all, script->count, sizeof *all, line), end = first;
    bool fits = false;
    for (; end < script->count && all[end].first_line == line; end++)
        fits |= can_be_running(&all[end], frame);
    /*
     * The VM runs another text under this name, such as stale bytecode. But a program may also wrap
     * a whole script in a function, which then begins on line 1.
     */
    if (!fits && line > 1) {
        script->definitions = NULL;
        process->scripts_disproved++;
    }
    return fits && end == first + 1 ? all[first].name : NULL;
}

void swvi_name_from_script(struct swvi_process *process, const swv_frame *frame, uint64_t taken_ns,
                           swv_source_frame *out)
{
    const struct swvi_naming *naming = reader_of_script(frame);
    if (!out->source || !naming)
        return;
    struct script *script = script_at(process, naming, out->source, taken_ns);
    const char *name = script && script->definitions ? defined_name(process, script, frame) : NULL;
    if (name) {
        out->name = name;
        out->flags |= SWV_FRAME_NAME_DEFINED;
    }
    /*
     * Where a path has had several texts, a source and a line no longer tell which function a frame
     * is. The flag would let views give it the name of another frame from the same place.
     */
    if (script && script->varies)
        out->flags &= ~(uint32_t)SWV_FRAME_NAME_HINT;
}
