#include "symbols/lua_names.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/lua_text.h"
#include "symbols/script_file.h"

struct script {
    const struct definition *definitions; /* NULL once the text is in doubt, which is for good */
    size_t count;
    struct stat status; /* of the first file that was seen at its path, or zero */
    uint64_t checked_ns;
    bool varies; /* more than one text has had this path */
};

static void read_script(struct swvi_process *process, const char *source, struct script *script)
{
    char *text = swvi_script_read(process, source, &script->status);
    definition_list found = {0};
    if (text)
        swvi_lua_definitions(&process->resolver->pool, text, (size_t)script->status.st_size,
                             &found);
    script->count = found.count;
    if (found.count)
        script->definitions =
            swvi_pool_copy(&process->pool, found.items, found.count * sizeof *found.items);
    free(found.items);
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
static struct script *script_at(struct swvi_process *process, const char *source, uint64_t taken_ns)
{
    struct script *script = swvi_table_get(&process->scripts, (uintptr_t)source, 0);
    if (!script) {
        if (!(script = swvi_pool_alloc(&process->pool, sizeof *script)))
            return NULL;
        swvi_table_put(&process->pool, &process->scripts, (uintptr_t)source, 0, script);
        read_script(process, source, script);
    }
    if (!script->varies && taken_ns >= script->checked_ns) {
        script->checked_ns = swvi_clock_ns(CLOCK_MONOTONIC);
        check_script(process, source, script, taken_ns);
    }
    return script;
}

static bool is_from_lua_file(const swv_frame *frame)
{
    const uint32_t flags = SWV_FRAME_NAME_HINT | SWV_FRAME_SOURCE_FILE;
    return (frame->flags & flags) == flags && frame->vm && strncmp(frame->vm, "Lua", 3) == 0;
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
     * The VM runs another text under this name, such as stale bytecode. But a host may also wrap a
     * whole script in a function, which then begins on line 1.
     */
    if (!fits && line > 1) {
        script->definitions = NULL;
        process->scripts_disproved++;
    }
    return fits && end == first + 1 ? all[first].name : NULL;
}

void swvi_lua_name(struct swvi_process *process, const swv_frame *frame, uint64_t taken_ns,
                   swv_source_frame *out)
{
    if (!out->source || frame->first_line <= 0 || !is_from_lua_file(frame))
        return;
    struct script *script = script_at(process, out->source, taken_ns);
    const char *name = script && script->definitions ? defined_name(process, script, frame) : NULL;
    if (name) {
        out->name = name;
        out->flags |= SWV_FRAME_NAME_DEFINED;
    }
    /* Its position no longer tells which function it is, so views must not lend it another's name.
     */
    if (script && script->varies)
        out->flags &= ~(uint32_t)SWV_FRAME_NAME_HINT;
}
