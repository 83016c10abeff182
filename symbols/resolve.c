/* The step from captured frames to source-level ones. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/table.h"
#include "symbols/large_stack.h"
#include "symbols/maps.h"
#include "symbols/script_names.h"
#include "symbols/tail_calls.h"
#include "symbols/vm_functions.h"

enum {
    /* The flags that an inlined or restored frame takes over from its captured frame. */
    INHERITED_FLAGS = SWV_FRAME_SCANNED | SWV_FRAME_VM_INTERNAL | SWV_FRAME_UNPLACED
};

struct job {
    struct swvi_process *process;
    struct pool *pool;
    uint32_t options;
    struct swvi_source_stack *out;
    bool has_physical_frames; /* the capture has left none out */
    uint64_t time_ns;         /* of a sample; FOREVER for a stack of this moment */
    bool has_read_maps;
    span_list generated_memory; /* for a stack of this moment */
};

static void emit(struct job *job, const swv_source_frame *frame)
{
    struct swvi_source_stack *out = job->out;
    if (swvi_reserve(job->pool, &out->frames, &out->capacity, out->count + 1, sizeof *frame))
        out->frames[out->count++] = *frame;
}

static void describe(swv_source_frame *frame, const struct level *level)
{
    frame->source = level->source;
    frame->line = level->line;
    frame->first_line = level->first_line;
    frame->definition = level->definition;
    if (level->name)
        frame->name = level->name;
    else
        frame->flags |= SWV_FRAME_NO_SYMBOL;
}

/* Emits calls that were compiled into the function that `frame` describes. */
static void emit_inlined(struct job *job, swv_source_frame frame, const struct level *levels,
                         size_t count)
{
    frame.vm_name = frame.vm = NULL;
    frame.flags &= INHERITED_FLAGS | SWV_FRAME_EXACT_PC | SWV_FRAME_RESTORED;
    frame.flags |= SWV_FRAME_INLINED;
    for (size_t i = 0; i < count && !(job->options & SWV_RESOLVE_NO_INLINED); i++) {
        describe(&frame, &levels[i]);
        emit(job, &frame);
    }
}

/*
 * Emits the inlined calls at an address, and then the function that they were compiled into.
 * `frame` describes that function, and keeps its own name if the debug information gives none.
 */
static void emit_levels(struct job *job, swv_source_frame frame, const struct level *levels,
                        size_t count)
{
    emit_inlined(job, frame, levels, count - 1);
    describe(&frame, &levels[count - 1]);
    emit(job, &frame);
}

static void emit_gap(struct job *job, uint32_t flags, uint8_t kind, uint8_t trust)
{
    emit(job, &(swv_source_frame){.name = swvi_intern(job->pool, "[tail calls]"),
                                  .flags = (flags & INHERITED_FLAGS) | SWV_FRAME_TAIL_GAP,
                                  .kind = kind,
                                  .trust = trust});
}

static swv_source_frame begin_frame(struct job *job, const swv_frame *frame,
                                    const struct module *module)
{
    return (swv_source_frame){.vm = swvi_intern(job->pool, frame->vm),
                              .module = module ? &module->public : NULL,
                              .pc = frame->pc,
                              .flags = frame->flags,
                              .kind = frame->kind,
                              .trust = frame->trust,
                              .tier = frame->tier};
}

/* After a call that does not return, the return address may lie in the next function. */
static uintptr_t lookup_address(const swv_frame *frame)
{
    return frame->flags & SWV_FRAME_EXACT_PC ? frame->pc : frame->pc - 1;
}

static struct module *module_of(struct job *job, const swv_frame *frame)
{
    return frame->module ? swvi_process_module_at(job->process, frame->module, job->time_ns) : NULL;
}

static const struct location *locate(struct module *module, uintptr_t address)
{
    struct file *file = swvi_module_file(module);
    return file ? swvi_file_lookup(file, address - module->public.bias) : NULL;
}

/* A VM's name replaces the offset of a function with no symbol, so the digest must hold that. */
static void add_offset_to_digest(swv_source_frame *frame, uintptr_t offset)
{
    const struct swvi_naming *naming = swvi_naming_for(frame->vm);
    if (frame->definition &&
        !(naming && naming->names_several && naming->names_several(frame->vm_name)))
        frame->definition = swvi_hash(frame->definition, offset);
}

/*
 * A native frame with code in a module, less its `shown` innermost levels of inlining. A built-in
 * function with no frame is known by its start.
 */
static void resolve_native(struct job *job, const swv_frame *frame, struct module *module,
                           size_t shown)
{
    bool is_physical = frame->flags & SWV_FRAME_PHYSICAL;
    uintptr_t bias = module->public.bias;
    const struct location *location =
        locate(module, is_physical ? lookup_address(frame) : frame->function_start);
    struct level outermost =
        location ? location->levels[location->level_count - 1] : (struct level){0};

    swv_source_frame out = begin_frame(job, frame, module);
    out.vm_name = swvi_intern(job->pool, frame->name);
    uintptr_t offset = (frame->function_start ? frame->function_start : frame->pc) - bias;
    if (!outermost.name)
        out.name = swvi_module_label(module, offset);
    if (location && is_physical) {
        emit_levels(job, out, location->levels + shown, location->level_count - shown);
    } else {
        outermost.line = 0;
        emit_levels(job, out, &outermost, 1);
    }
    if (!outermost.name && out.vm_name && frame->function_start && job->out->count)
        add_offset_to_digest(&job->out->frames[job->out->count - 1], offset);
}

/* A file that is mapped in the usual way holds no generated code. A memfd counts as deleted. */
static NOINLINE void find_generated_memory(struct job *job)
{
    FILE *maps = swvi_maps_open(job->process->pid);
    for (struct mapping each; maps && swvi_maps_next(maps, &each);)
        if (each.executable && (!each.inode || each.shared || strstr(each.path, " (deleted)")))
            (void)PUSH(job->pool, job->generated_memory,
                       (struct span){.start = each.start, .end = each.end});
    if (maps)
        fclose(maps);
    swvi_spans_index(&job->generated_memory);
    job->has_read_maps = true;
}

/* Whether a frame runs generated code of which the capture knows no name. */
static bool is_generated(struct job *job, const swv_frame *frame)
{
    if (!(frame->flags & SWV_FRAME_PHYSICAL) || frame->module || frame->name || frame->vm ||
        frame->source)
        return false;
    if (frame->kind != SWV_KIND_NATIVE)
        return frame->kind == SWV_KIND_JIT;
    if (job->time_ns != FOREVER || frame->definition)
        return true;
    if (!job->has_read_maps)
        find_generated_memory(job);
    return swvi_spans_next(&job->generated_memory, lookup_address(frame), NULL);
}

static const char *address_label(struct job *job, uintptr_t address)
{
    struct table *labels = &job->process->resolver->labels;
    const char *label = swvi_table_get(labels, 0, address);
    if (label)
        return label;
    char text[32];
    snprintf(text, sizeof text, "generated@0x%" PRIxPTR, address);
    label = swvi_intern(job->pool, text);
    swvi_table_put(job->pool, labels, 0, address, (void *)label);
    return label;
}

static void resolve_generated(struct job *job, const swv_frame *frame)
{
    uintptr_t address = lookup_address(frame);
    const struct swvi_named_code *piece =
        swvi_generated_find(&job->process->generated, address, job->time_ns, NULL);
    const struct location *location =
        swvi_jit_images_locate(job->process, frame->definition, address);
    if (!location && piece && piece->locate)
        location = piece->locate(piece->data, address - piece->start);
    size_t inlined = location ? location->level_count - 1 : 0, first = job->out->count;
    struct level outermost = location ? location->levels[inlined] : (struct level){0};
    if (!outermost.name && piece)
        outermost.name = piece->name;

    swv_source_frame out = begin_frame(job, frame, NULL);
    out.kind = SWV_KIND_JIT;
    if (!outermost.name)
        out.name = address_label(job, frame->function_start ? frame->function_start : frame->pc);
    if (location)
        emit_inlined(job, out, location->levels, inlined);
    emit_levels(job, out, &outermost, 1);
    /* With a first line it would pass for a script's function, whose source never varies. */
    for (size_t i = first; i < job->out->count; i++)
        job->out->frames[i].first_line = 0;
}

/* A frame that only a VM or a registration can name, or nothing can. */
static void resolve_reported(struct job *job, const swv_frame *frame, struct module *module)
{
    swv_source_frame out = begin_frame(job, frame, module);
    out.source = swvi_intern(job->pool, frame->source);
    out.line = frame->line;
    out.first_line = frame->first_line;
    out.line_end = frame->line_end;
    out.definition = frame->definition;
    out.instance = frame->instance;
    if (frame->kind != SWV_KIND_NATIVE || (frame->name && !frame->vm)) {
        out.name = swvi_intern(job->pool, frame->name);
    } else if (frame->name) {
        out.vm_name = swvi_intern(job->pool, frame->name);
    } else {
        out.name = swvi_intern(job->pool, "[unknown]");
        out.flags |= SWV_FRAME_NO_SYMBOL;
    }
    swvi_name_from_script(job->process, frame, &out);
    emit(job, &out);
}

/* The physical frame that called this one, if its return address can be trusted to say how. */
static const swv_frame *caller_of(const swv_frame *callee, const swv_frame *end)
{
    const swv_frame *caller = callee + 1;
    while (caller < end && !(caller->flags & SWV_FRAME_PHYSICAL))
        caller++;
    if (caller == end || !caller->module || caller->trust == SWV_TRUST_SCAN ||
        (caller->flags & (SWV_FRAME_EXACT_PC | SWV_FRAME_INTERRUPTED | SWV_FRAME_SIGNAL)))
        return NULL;
    /* A capture may leave frames out, so check that the two are next to each other on the stack. */
    return !callee->cfa || !caller->sp || callee->cfa == caller->sp ? caller : NULL;
}

/*
 * Whether tail callers between these two frames are a VM's plumbing. They are if one of the two is
 * plumbing, and the other is plumbing too or has a frame of the VM next to it.
 */
static bool is_plumbing_between(const swv_frame *callee, const swv_frame *caller,
                                const swv_frame *first)
{
    bool callee_folded = callee->flags & SWV_FRAME_VM_INTERNAL;
    bool caller_folded = caller->flags & SWV_FRAME_VM_INTERNAL;
    bool callee_is_vm = callee->vm || (callee > first && !(callee[-1].flags & SWV_FRAME_PHYSICAL));
    bool caller_is_vm = caller > callee + 1;
    return (callee_folded && (caller_folded || caller_is_vm)) || (caller_folded && callee_is_vm);
}

/* Whether a restored function between the program's code and a VM's plumbing is the VM's own. */
static bool is_vm_entry(const struct link *link, const struct module *vm, const struct module *host)
{
    if (!link->level_count)
        link = link->outer;
    if (!link || (link->module && link->module->file != vm->file))
        return false;
    /* Where the VM is linked into its host, only the name tells them apart. */
    const char *name = link->levels[link->level_count - 1].name;
    return (link->module && vm != host) || swvi_is_plumbing(name);
}

static void restore_tail_callers(struct job *job, const swv_frame *callee, struct module *module,
                                 const swv_frame *first, const swv_frame *end)
{
    const swv_frame *caller = caller_of(callee, end);
    struct module *caller_module = caller ? module_of(job, caller) : NULL;
    if (!caller_module)
        return;
    const struct link *link = swvi_tail_chain(
        &(struct frame_place){caller_module, caller->pc, caller->function_start},
        &(struct frame_place){module, lookup_address(callee), callee->function_start});
    bool is_plumbing = is_plumbing_between(callee, caller, first);
    bool is_folded = callee->flags & SWV_FRAME_VM_INTERNAL;
    for (; link; link = link->outer) {
        is_folded = is_plumbing || (is_folded && is_vm_entry(link, module, caller_module));
        uint32_t flags = ((caller->flags | callee->flags) & SWV_FRAME_SCANNED) |
                         (is_folded ? SWV_FRAME_VM_INTERNAL : 0);
        swv_source_frame frame = {.name = link->label,
                                  .module = link->module ? &link->module->public : NULL,
                                  .pc = link->pc,
                                  .flags = flags | SWV_FRAME_RESTORED,
                                  .trust = caller->trust};
        if (link->level_count)
            emit_levels(job, frame, link->levels, link->level_count);
        else
            emit_gap(job, flags, SWV_KIND_NATIVE, caller->trust);
    }
}

/*
 * A physical frame and the VM frames that it runs, which come before it. From the outside in, the
 * source shows the interpreter, the script's functions, and then the helpers that the interpreter
 * calls on their behalf. So helpers that were inlined are parted from their physical frame.
 */
struct run {
    const swv_frame *last;   /* the physical frame, if there is one */
    const swv_frame *script; /* the innermost function of a script; NULL if nothing is parted */
    const swv_frame *interpreter; /* the VM's frame for an interpreter that is inlined; or NULL */
    struct module *module;
    const struct level *levels;
    size_t helpers; /* how many of the levels stand inside `script` */
};

/* Whether a VM's frame names this inlined function. It need not give C++'s parameters. */
static bool names_level(const swv_frame *frame, const struct level *level)
{
    if (frame->kind != SWV_KIND_NATIVE || !(frame->flags & SWV_FRAME_INLINED) || !frame->name)
        return false;
    size_t length = strlen(frame->name);
    return strncmp(level->name, frame->name, length) == 0 &&
           (!level->name[length] || level->name[length] == '(');
}

/* With SWV_CAPTURE_VM_ONLY, every physical frame that is kept has a name or is JIT code. */
static bool keeps_physical_frames(const swv_frame *frames, size_t count)
{
    for (const swv_frame *frame = frames; frame < frames + count; frame++)
        if (frame->flags & SWV_FRAME_PHYSICAL && frame->kind == SWV_KIND_NATIVE && !frame->name)
            return true;
    return false;
}

/*
 * Whether a VM's frame runs in the same physical frame as the next one. It has that frame's pc,
 * except in a sample, where only its place tells.
 */
static bool goes_with_next(const struct job *job, const swv_frame *frame)
{
    if ((frame[0].flags | frame[1].flags) & SWV_FRAME_UNPLACED)
        return false;
    return frame[0].pc && frame[1].pc ? frame[0].pc == frame[1].pc : job->has_physical_frames;
}

/* The run that begins at `first`. Its physical frame may be absent. */
static struct run find_run(struct job *job, const swv_frame *first, const swv_frame *end)
{
    struct run run = {.last = first};
    const swv_frame *script = NULL;
    for (; !(run.last->flags & SWV_FRAME_PHYSICAL); run.last++) {
        if (run.last + 1 == end || !goes_with_next(job, run.last))
            return run;
        /* A built-in function inside all of the script's was called by the innermost helper. */
        if (!script && run.last->kind != SWV_KIND_NATIVE)
            script = run.last;
    }
    if (script && run.last->kind == SWV_KIND_NATIVE)
        run.module = module_of(job, run.last);
    const struct location *location =
        run.module ? locate(run.module, lookup_address(run.last)) : NULL;
    if (!location)
        return run;
    run.script = script;
    run.levels = location->levels;
    run.helpers = location->level_count - 1;
    for (size_t i = run.helpers; i-- > 0 && !run.interpreter;)
        if (names_level(run.last - 1, &run.levels[i])) {
            run.interpreter = run.last - 1;
            run.helpers = i;
        }
    return run;
}

static void resolve_frame(struct job *job, const swv_frame *frame, struct module *module,
                          const struct run *run)
{
    if (frame == run->script)
        emit_inlined(job, begin_frame(job, run->last, run->module), run->levels, run->helpers);
    if (frame == run->interpreter) {
        swv_source_frame out = begin_frame(job, frame, run->module);
        out.flags |= run->last->flags & (INHERITED_FLAGS | SWV_FRAME_EXACT_PC);
        emit_levels(job, out, &run->levels[run->helpers], 1);
    } else if (module && frame->kind == SWV_KIND_NATIVE &&
               ((frame->flags & SWV_FRAME_PHYSICAL) || frame->function_start)) {
        resolve_native(job, frame, module, run->helpers + (run->interpreter != NULL));
    } else if (is_generated(job, frame)) {
        resolve_generated(job, frame);
    } else {
        resolve_reported(job, frame, module);
    }
}

static void resolve_frames(struct job *job, const swv_frame *frames, size_t count)
{
    struct run run = {0};
    job->has_physical_frames = keeps_physical_frames(frames, count);
    for (const swv_frame *frame = frames; frame < frames + count; frame++) {
        if (frame == frames || frame > run.last)
            run = find_run(job, frame, frames + count);
        struct module *module = module_of(job, frame);
        resolve_frame(job, frame, module, &run);
        if (job->options & SWV_RESOLVE_NO_TAIL_CALLS)
            continue;
        if (module && (frame->flags & SWV_FRAME_PHYSICAL))
            restore_tail_callers(job, frame, module, frames, frames + count);
        if (frame->flags & SWV_FRAME_TAIL_CALLED)
            emit_gap(job, frame->flags, SWV_KIND_INTERPRETED, SWV_TRUST_VM);
    }
}

struct request {
    struct job job;
    const swv_frame *frames;
    size_t count;
};

static void serve(void *data)
{
    struct request *request = data;
    resolve_frames(&request->job, request->frames, request->count);
    swvi_mark_vm_functions(request->job.out);
}

int swvi_resolve_sample(struct swvi_process *process, uint64_t time_ns, const swv_frame *frames,
                        size_t count, struct swvi_source_stack *out)
{
    swv_resolver *resolver = process->resolver;
    struct request request = {
        {process, &resolver->pool, resolver->options.flags, out, .time_ns = time_ns},
        frames,
        count};
    int error = 0;
    out->count = 0;
    swvi_resolver_enter(resolver);
    /* Only an embedder's thread may have too little stack for libdw; ours have enough. */
    if (process == resolver->self)
        error = swvi_large_stack_call(&resolver->stack, serve, &request);
    else
        serve(&request);
    int result = swvi_resolver_leave(resolver);
    free(request.job.generated_memory.items);
    return error ? error : result;
}

int swvi_resolve(struct swvi_process *process, const swv_frame *frames, size_t count,
                 struct swvi_source_stack *out)
{
    return swvi_resolve_sample(process, FOREVER, frames, count, out);
}
