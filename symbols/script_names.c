#include "symbols/script_names.h"

#include <stdlib.h>
#include <string.h>

#include "hosts/table.h"
#include "symbols/script_file.h"
#include "weave/text.h"

enum {
    MAX_TEXTS = 8, /* of one path; the oldest is forgotten */
    MAX_ANSWERS = 1 << 16
};

struct definition {
    uint64_t first_line;
    swv_evidence required, allowed;
    const char *name; /* interned; NULL if it has none */
};

/* A file as it was when it was read. */
struct text {
    struct text *older;
    struct stat status;
    /* It was written during the run, and whatever it replaced was never read. */
    bool is_late;
    struct pool *pool;
    VECTOR(struct definition) definitions; /* by first line */
};

/* What the definitions that fit a frame say. */
struct answer {
    const char *name; /* NULL if they have none, or disagree */
    bool fits, is_disputed;
    bool is_late;  /* one of their texts is */
    bool is_alone; /* no text has two that fit, and the texts agree */
};

struct script {
    struct text *newest;
    const char *source; /* interned */
    bool was_asked;     /* since the resolver's last renewal */
};

static void add_definition(const struct swvi_script_function *function, void *user)
{
    struct text *text = user;
    struct definition definition = {(uint64_t)function->first_line, function->required,
                                    function->allowed, NULL};
    if (function->name_length)
        definition.name = swvi_intern_bytes(text->pool, function->name, function->name_length);
    (void)PUSH(text->pool, text->definitions, definition);
}

/* Frees the texts after the first `kept`. */
static void forget_texts(struct text **link, int kept)
{
    for (; *link && kept; kept--)
        link = &(*link)->older;
    for (struct text *text; (text = *link); free(text)) {
        *link = text->older;
        free(text->definitions.items);
    }
}

static void read_text(struct pool *pool, const struct swvi_naming *naming, const char *path,
                      bool is_late, struct script *script)
{
    struct stat status;
    char *bytes = swvi_script_read(path, &status);
    struct text *text = bytes ? malloc(sizeof *text) : NULL;
    if (text) {
        *text = (struct text){
            .older = script->newest, .status = status, .is_late = is_late, .pool = pool};
        if (naming->list_functions(bytes, (size_t)status.st_size, add_definition, text) < 0)
            pool->exhausted = true;
        swvi_sort_by_key(text->definitions.items, text->definitions.count,
                         sizeof(struct definition));
        script->newest = text;
        forget_texts(&script->newest, MAX_TEXTS);
    }
    free(bytes);
}

static bool was_read(const struct script *script, const struct stat *status)
{
    for (const struct text *text = script->newest; text; text = text->older)
        if (swvi_same_file(&text->status, status))
            return true;
    return false;
}

static NOINLINE void read_new_texts(struct swvi_process *process, const struct swvi_naming *naming,
                                    const char *source, struct script *script)
{
    char path[PATH_MAX];
    struct stat status;
    bool is_first = !script->newest;
    for (int place = 0; place < SWVI_SCRIPT_PLACES; place++)
        if (swvi_script_path(process, source, place, path) && stat(path, &status) == 0 &&
            !was_read(script, &status))
            read_text(&process->resolver->pool, naming, path,
                      is_first && !swvi_predates(&process->origin, &status), script);
}

static bool fits(const struct definition *definition, const swv_evidence *evidence)
{
    for (size_t i = 0; i < ARRAY_LENGTH(evidence->bits); i++)
        if (definition->required.bits[i] & ~evidence->bits[i] ||
            evidence->bits[i] & ~definition->allowed.bits[i])
            return false;
    return true;
}

static struct answer ask_texts(const struct script *script, const swv_frame *frame)
{
    struct answer answer = {0};
    uint64_t line = (uint64_t)frame->first_line;
    for (const struct text *text = script->newest; text; text = text->older) {
        const struct definition *all = text->definitions.items;
        size_t count = text->definitions.count, found = 0;
        for (size_t i = swvi_count_below(all, count, sizeof *all, line);
             i < count && all[i].first_line == line; i++) {
            if (!fits(&all[i], &frame->evidence))
                continue;
            if (!answer.fits)
                answer = (struct answer){all[i].name, .fits = true, .is_alone = true};
            else if (all[i].name != answer.name)
                return (struct answer){.fits = true, .is_disputed = true};
            answer.is_alone &= ++found == 1;
            answer.is_late |= text->is_late;
        }
    }
    return answer;
}

static struct script *script_at(struct swvi_process *process, const char *source)
{
    struct script *script = swvi_table_get(&process->scripts, (uintptr_t)source, 0);
    if (!script) {
        script = calloc(1, sizeof *script);
        if (!script || !swvi_table_add(&process->scripts, (uintptr_t)source, 0, script)) {
            free(script);
            return NULL;
        }
        script->source = source;
    }
    script->was_asked = true;
    return script;
}

static void free_script(struct script *script)
{
    forget_texts(&script->newest, 0);
    free(script);
}

static void forget_answers(struct swvi_process *process)
{
    swvi_table_free(&process->answers);
    swvi_pool_free(&process->answer_pool);
}

static uint64_t function_key(const char *source, const swv_frame *frame)
{
    uint64_t key =
        swvi_hash(swvi_hash((uintptr_t)source, frame->definition), (uint64_t)frame->first_line);
    return swvi_hash_bytes(key, &frame->evidence, sizeof frame->evidence);
}

/*
 * Each function that the VM has loaded is asked about once. The files are looked at only if no text
 * fits it, or if it has been loaded anew, perhaps from a text that differs in its name alone.
 */
static const struct answer *answer_for(struct swvi_process *process,
                                       const struct swvi_naming *naming, const char *source,
                                       const swv_frame *frame)
{
    const uint64_t any_instance = UINT64_MAX;
    uint64_t key = function_key(source, frame);
    struct answer *answer = swvi_table_get(&process->answers, key, frame->instance);
    if (answer)
        return answer;
    bool is_reloaded = swvi_table_get(&process->answers, key, any_instance);
    if (process->answers.index.count >= MAX_ANSWERS)
        forget_answers(process);
    struct script *script = script_at(process, source);
    if (!script || !(answer = swvi_pool_alloc(&process->answer_pool, sizeof *answer)))
        return NULL;
    if (is_reloaded || !(*answer = ask_texts(script, frame)).fits) {
        read_new_texts(process, naming, source, script);
        *answer = ask_texts(script, frame);
    }
    swvi_table_put(&process->answer_pool, &process->answers, key, frame->instance, answer);
    if (!is_reloaded)
        swvi_table_put(&process->answer_pool, &process->answers, key, any_instance, answer);
    return answer;
}

/* The "parse" of "M.parse" or "obj:parse". */
static const char *last_part(const char *name)
{
    const char *part = name + strlen(name);
    while (part > name && part[-1] != '.' && part[-1] != ':')
        part--;
    return part;
}

static void tell_sampler(struct swvi_process *process, const swv_frame *frame)
{
    if (process->named)
        swvi_named_add(process->named,
                       swvi_named_key(swvi_hash_text(frame->source), frame->first_line,
                                      frame->definition, frame->instance));
}

void swvi_name_from_script(struct swvi_process *process, const swv_frame *frame,
                           swv_source_frame *out)
{
    const uint32_t flags = SWV_FRAME_NAME_HINT | SWV_FRAME_SOURCE_FILE;
    if ((frame->flags & flags) != flags || !out->source ||
        swvi_is_zero(&frame->evidence, sizeof frame->evidence))
        return;
    const struct swvi_naming *naming = swvi_naming_for(frame->vm);
    const struct answer *answer =
        naming && naming->list_functions ? answer_for(process, naming, out->source, frame) : NULL;
    if (!answer)
        return;
    /*
     * The function may be from an earlier text that differed in its name alone. So a late text only
     * completes the name that the caller used, and says nothing of other loads.
     */
    if (answer->is_late) {
        if (answer->name && out->name && strcmp(last_part(out->name), last_part(answer->name)) == 0)
            out->name = answer->name;
        return;
    }
    if (answer->name) {
        out->name = answer->name;
        out->flags |= SWV_FRAME_NAME_DEFINED;
        tell_sampler(process, frame);
    }
    /* The text has no twin of this function, so all that look like it are the same one. */
    if (answer->is_alone)
        out->instance = 0;
    /* Views would lend this frame the name that its like had before another text disputed it. */
    if (answer->is_disputed)
        out->definition = swvi_hash(out->definition, 0);
}

static void renew_script(struct pool *pool, struct script *script)
{
    script->source = swvi_intern(pool, script->source);
    script->was_asked = false;
    for (struct text *text = script->newest; text; text = text->older)
        for (size_t i = 0; i < text->definitions.count; i++)
            text->definitions.items[i].name = swvi_intern(pool, text->definitions.items[i].name);
}

void swvi_scripts_renew(struct swvi_process *process)
{
    struct table kept = {0};
    for (size_t i = 0; i < process->scripts.index.count; i++) {
        struct script *script = process->scripts.entries[i].value;
        bool is_kept = script->was_asked;
        if (is_kept)
            renew_script(&process->resolver->pool, script);
        if (!is_kept || !swvi_table_add(&kept, (uintptr_t)script->source, 0, script))
            free_script(script);
    }
    swvi_table_free(&process->scripts);
    process->scripts = kept;
    forget_answers(process);
    /* The functions of a script that is forgotten need their hints again. */
    for (size_t i = 0; process->named && i < NAMED_SLOTS; i++)
        process->named->keys[i] = 0;
}

void swvi_scripts_free(struct swvi_process *process)
{
    for (size_t i = 0; i < process->scripts.index.count; i++)
        free_script(process->scripts.entries[i].value);
    swvi_table_free(&process->scripts);
    forget_answers(process);
}
