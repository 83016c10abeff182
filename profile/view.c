#include "profile/view.h"

#include "profile/internals.h"

#include <stdlib.h>
#include <string.h>

enum marker {
    VM_LOST,
    VM_UNREAD,
    VM_TRIMMED,
    UNPLACED_BEGIN,
    UNPLACED_END,
    NO_FRAMES,
    NO_SCRIPT,
    NOT_SEEN,
    WAITING,
    QUEUED,
    MARKER_COUNT
};

static const char *const marker_titles[MARKER_COUNT] = {
    [VM_LOST] = "[VM frames lost]",
    [VM_UNREAD] = "[VM not yet read]",
    [VM_TRIMMED] = "[innermost VM frames missing]",
    [UNPLACED_BEGIN] = "[unplaced VM frames]",
    [UNPLACED_END] = "[native stack, order unknown]",
    [NO_FRAMES] = "[no frames]",
    [NO_SCRIPT] = "[outside scripts]",
    [NOT_SEEN] = "[stack not seen]",
    [WAITING] = WAITING_TITLE,
    [QUEUED] = QUEUED_TITLE,
};

enum need {
    BY_SAMPLE = 1 << 0,
    FROM_PARENT = 1 << 1 /* its cursor is wanted, by its own samples or by a longer stack */
};

enum folding {
    /* The last frame that is shown is a script's or the VM's, so it can take folded time. */
    IS_SERVED = 1 << 0,
    HAS_FOLDED = 1 << 1 /* unnamed functions of a VM have been folded since that frame */
};

/* How far the mapping of a stack has got. */
struct cursor {
    uint32_t node;
    uint8_t folding;
};

struct builder {
    struct view *view;
    enum detail detail;
    uint32_t show;
    uint32_t *place_of; /* by frame: 0 until it is needed */
    uint8_t *need;      /* by stack */
    uint32_t *path;     /* room for one stack */
    uint8_t *roles;     /* by frame; NULL if nothing is folded */
    uint8_t *folding;   /* by stack: with view->node_of, its cursor */
    uint8_t *activity;  /* by stack, if there are roles: that of its samples */
    uint32_t markers[MARKER_COUNT], truncations[UINT8_MAX + 1], vm_work[ACTIVITY_COUNT];
};

static uint32_t child(struct view *view, uint32_t parent, uint32_t place)
{
    return swvi_tree_child(&view->nodes, parent, place);
}

static uint32_t marker_place(struct view *view, uint32_t title, bool hides_scripts)
{
    struct place place = {.routine = swvi_names_marker(&view->names, title, hides_scripts)};
    return swvi_rows_intern(&view->places, &place);
}

static uint32_t mark(struct builder *builder, uint32_t parent, enum marker marker)
{
    struct view *view = builder->view;
    if (!builder->markers[marker])
        builder->markers[marker] =
            marker_place(view, swvi_names_format(&view->names, "%s", marker_titles[marker]),
                         marker != WAITING && marker != QUEUED);
    return child(view, parent, builder->markers[marker]);
}

/* The marker for a VM's unnamed functions, by what they were doing. */
static uint32_t mark_vm_work(struct builder *builder, uint32_t parent, unsigned activity)
{
    struct view *view = builder->view;
    uint32_t *place = &builder->vm_work[activity];
    if (!*place) {
        const char *title = swvi_vm_work_title(activity);
        uint32_t text = swvi_names_format(&view->names, "%s", title ? title : "[VM internals]");
        *place = marker_place(view, text, false);
        ROW_AT(&view->names.routines, struct routine, place_at(view, *place)->routine)->is_vm_work =
            !view->error;
    }
    return child(view, parent, *place);
}

static bool is_hidden(const struct builder *builder, const struct frame *frame)
{
    uint32_t show = builder->show;
    return (frame->flags & SWV_FRAME_VM_INTERNAL && !(show & SWV_SHOW_VM_INTERNALS)) ||
           (frame->flags & SWV_FRAME_SCANNED && !(show & SWV_SHOW_SCANNED)) ||
           (show & SWV_SHOW_SCRIPTS_ONLY && !may_be_script(builder->view->profile, frame));
}

static uint32_t make_place(struct builder *builder, const struct frame *frame)
{
    struct view *view = builder->view;
    const struct function *function = function_at(view->profile, frame->function);
    struct place place = {.routine = view->names.routine_of[frame->function]};
    if (routine_at(&view->names, place.routine)->is_marker)
        return swvi_rows_intern(&view->places, &place);
    uint32_t flags = SWV_FRAME_RESTORED | SWV_FRAME_SCANNED;
    /* Other doubts are mostly about the line. This one is about the name, which every view has. */
    if (frame->flags & SWV_FRAME_NAMED_LATER)
        flags |= SWV_FRAME_NAMED_LATER | SWV_FRAME_APPROXIMATE;
    if (builder->detail >= BY_MODE) {
        flags |= SWV_FRAME_INLINED;
        place.kind = frame->kind;
    }
    if (builder->detail >= BY_LINE) {
        flags |= SWV_FRAME_APPROXIMATE;
        place.source = swvi_names_text(&view->names, function->source);
        place.line = frame->line;
        place.line_end = frame->line && frame->line_end > frame->line ? frame->line_end : 0;
    }
    if (builder->detail >= BY_ADDRESS) {
        flags |= SWV_FRAME_EXACT_PC;
        place.pc = frame->pc;
        place.module = function->module;
    }
    place.flags = frame->flags & flags;
    return swvi_rows_intern(&view->places, &place);
}

/* Time off the CPU has roots of its own, so that every view and format tells it apart. */
static uint32_t state_root(struct builder *builder, const struct stack *stack)
{
    enum thread_state state = state_of(stack);
    return state == STATE_RUNNING ? 0 : mark(builder, 0, state == STATE_WAITING ? WAITING : QUEUED);
}

/* The markers with which a stack begins. */
static uint32_t begin(struct builder *builder, const struct stack *root)
{
    struct view *view = builder->view;
    uint8_t end = root->end ? root->end : SWV_END_UNKNOWN;
    if (root->flags & SWV_STACK_SCANNED && !(builder->show & SWV_SHOW_SCANNED))
        end = SWV_END_NO_UNWIND_DATA;
    if (end > SWV_END_UNKNOWN)
        end = SWV_END_UNKNOWN;

    /* The unwind data of JIT code comes from its VM, so one cause gets one marker. */
    bool is_unread = root->flags & SWV_STACK_VM_UNREAD;
    uint32_t node = state_root(builder, root);
    if (end != SWV_END_ROOT && !(is_unread && end == SWV_END_NO_UNWIND_DATA)) {
        if (!builder->truncations[end])
            builder->truncations[end] = marker_place(
                view, swvi_names_format(&view->names, "[truncated: %s]", swv_end_name(end)), false);
        node = child(view, node, builder->truncations[end]);
    }
    if (is_unread)
        node = mark(builder, node, VM_UNREAD);
    return root->flags & SWV_STACK_VM_LOST ? mark(builder, node, VM_LOST) : node;
}

/* Folded time must not pass for that of a function outside the VM, which gets a marker instead. */
static uint32_t end_fold(struct builder *builder, struct cursor at)
{
    return at.folding == HAS_FOLDED ? mark_vm_work(builder, at.node, SWV_ACTIVITY_NATIVE) : at.node;
}

/* Where script frames are lost, the one that the VM was serving may be among them. */
static bool has_all_scripts(const struct stack *stack)
{
    return !(stack->flags & (SWV_STACK_VM_LOST | SWV_STACK_VM_UNREAD));
}

/* The cursor for a stack, given that for its parent. `is_vm_work` folds its frame in any case. */
static struct cursor descend(struct builder *builder, struct cursor at, const struct stack *stack,
                             bool is_vm_work)
{
    const swv_profile *profile = builder->view->profile;
    if (!stack->parent)
        return (struct cursor){.node = begin(builder, stack)};

    const struct frame *frame = frame_at(profile, stack->frame);
    const struct frame *caller = frame_at(profile, stack_at(profile, stack->parent)->frame);
    if ((frame->flags ^ caller->flags) & SWV_FRAME_UNPLACED) {
        enum marker fence = frame->flags & SWV_FRAME_UNPLACED ? UNPLACED_BEGIN : UNPLACED_END;
        at = (struct cursor){.node = mark(builder, end_fold(builder, at), fence)};
    }
    if (is_hidden(builder, frame))
        return at;

    enum role role = builder->roles ? builder->roles[stack->frame] : ROLE_NONE;
    bool goes_on_fold = at.folding & HAS_FOLDED && frame->kind == SWV_KIND_NATIVE &&
                        function_at(profile, frame->function)->flags & SWV_FRAME_TAIL_GAP;
    if (is_vm_work || role == ROLE_INTERNAL || goes_on_fold)
        return (struct cursor){at.node, at.folding | HAS_FOLDED};
    uint32_t *place = &builder->place_of[stack->frame];
    if (!*place)
        *place = make_place(builder, frame);
    /* Functions that only lead to a script or to the VM's named ones are plumbing. */
    bool is_vms = role == ROLE_SCRIPT || role == ROLE_BUILTIN || role == ROLE_NAMED;
    return (struct cursor){child(builder->view, is_vms ? at.node : end_fold(builder, at), *place),
                           is_vms && has_all_scripts(stack) ? IS_SERVED : 0};
}

static bool is_from_vm(const swv_profile *profile, const struct frame *frame)
{
    return may_be_script(profile, frame) || frame->trust == SWV_TRUST_VM;
}

/*
 * The node for a stack that cannot be derived from its parent's node, since a marker goes within
 * it: after the VM's last known frame if the innermost ones are missing, or in the place of `work`.
 */
static uint32_t map_whole(struct builder *builder, uint32_t number, struct frame_run work)
{
    const swv_profile *profile = builder->view->profile;
    unsigned activity = work.last ? builder->activity[number] : SWV_ACTIVITY_NATIVE;
    size_t count = 0, last_known = SIZE_MAX;
    for (; number; number = stack_at(profile, number)->parent) {
        const struct stack *stack = stack_at(profile, number);
        if (last_known == SIZE_MAX && stack->flags & SWV_STACK_VM_TRIMMED &&
            (!stack->parent || is_from_vm(profile, frame_at(profile, stack->frame))))
            last_known = count;
        builder->path[count++] = number;
    }
    struct cursor at = {0};
    while (count-- > 0) {
        const struct stack *stack = stack_at(profile, builder->path[count]);
        bool is_work = work.last && stack->depth >= work.first && stack->depth <= work.last;
        at = descend(builder, at, stack, is_work);
        if (count == last_known)
            at = (struct cursor){mark(builder, at.node, VM_TRIMMED), IS_SERVED};
        if (is_work && stack->depth == work.last && swvi_vm_work_title(activity))
            at = (struct cursor){mark_vm_work(builder, at.node, activity), IS_SERVED};
    }
    return end_fold(builder, at);
}

static struct cursor cursor_of(const struct builder *builder, uint32_t stack)
{
    return (struct cursor){builder->view->node_of[stack], builder->folding[stack]};
}

static struct frame_run work_of(const struct builder *builder, uint32_t stack)
{
    return builder->roles ? swvi_find_vm_work(builder->view->profile, builder->roles, stack,
                                              builder->activity[stack])
                          : (struct frame_run){0};
}

static bool is_mapped_whole(const struct stack *stack, struct frame_run work)
{
    return work.last || stack->flags & SWV_STACK_VM_TRIMMED;
}

/* The node for the samples that have this stack. */
static uint32_t map_sampled(struct builder *builder, uint32_t number)
{
    const swv_profile *profile = builder->view->profile;
    const struct stack *stack = stack_at(profile, number);
    uint32_t root = state_root(builder, stack);
    if (is_unseen(stack))
        return mark(builder, root, NOT_SEEN);
    struct frame_run work = work_of(builder, number);
    uint32_t node = is_mapped_whole(stack, work) ? map_whole(builder, number, work)
                                                 : end_fold(builder, cursor_of(builder, number));
    enum marker empty = builder->show & SWV_SHOW_SCRIPTS_ONLY ? NO_SCRIPT : NO_FRAMES;
    return node == root ? mark(builder, root, empty) : node;
}

static void find_needs(struct builder *builder)
{
    const swv_profile *profile = builder->view->profile;
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++) {
        const struct sample *sample = sample_at(profile, i);
        builder->need[sample->stack] = BY_SAMPLE;
        if (builder->roles)
            builder->activity[sample->stack] = sample->activity;
    }
    /* No node is made that no sample passes through. */
    for (uint32_t i = count_of(profile, STACKS) - 1; i > 0; i--) {
        const struct stack *stack = stack_at(profile, i);
        if (builder->need[i] == BY_SAMPLE && !is_unseen(stack) &&
            !is_mapped_whole(stack, work_of(builder, i)))
            builder->need[i] |= FROM_PARENT;
        builder->need[stack->parent] |= builder->need[i] & FROM_PARENT;
    }
}

static void build(struct builder *builder)
{
    struct view *view = builder->view;
    uint32_t count = count_of(view->profile, STACKS);
    find_needs(builder);
    for (uint32_t i = 1; i < count && !view->error; i++) {
        if (!(builder->need[i] & FROM_PARENT))
            continue;
        const struct stack *stack = stack_at(view->profile, i);
        struct cursor at = descend(builder, cursor_of(builder, stack->parent), stack, false);
        view->node_of[i] = at.node;
        builder->folding[i] = at.folding;
    }
    for (uint32_t i = 1; i < count && !view->error; i++)
        if (builder->need[i] & BY_SAMPLE)
            view->node_of[i] = map_sampled(builder, i);
}

int swvi_view_init(struct view *view, const swv_profile *profile, enum detail detail, uint32_t show)
{
    *view = (struct view){.profile = profile};
    int *error = &view->error;
    swvi_names_init(&view->names, profile, error);
    swvi_rows_init(&view->places, sizeof(struct place), error);
    swvi_tree_init(&view->nodes, error);
    view->node_of = swvi_zeroed(count_of(profile, STACKS), sizeof(uint32_t), error);

    struct builder builder = {.view = view, .detail = detail, .show = show};
    builder.place_of = swvi_zeroed(count_of(profile, FRAMES), sizeof(uint32_t), error);
    builder.need = swvi_zeroed(count_of(profile, STACKS), sizeof(uint8_t), error);
    builder.path = swvi_zeroed(MAX_DEPTH + 1, sizeof(uint32_t), error);
    builder.folding = swvi_zeroed(count_of(profile, STACKS), sizeof(uint8_t), error);
    builder.activity = swvi_zeroed(count_of(profile, STACKS), sizeof(uint8_t), error);
    if (detail < BY_ADDRESS &&
        !(show & (SHOW_UNNAMED | SWV_SHOW_VM_INTERNALS | SWV_SHOW_SCRIPTS_ONLY)))
        builder.roles = swvi_find_roles(profile, error);
    if (!*error)
        build(&builder);
    if (!*error) {
        view->vm_lost = place_at(view, builder.markers[VM_LOST])->routine;
        view->vm_unread = place_at(view, builder.markers[VM_UNREAD])->routine;
    }
    swvi_tree_seal(&view->nodes);
    free(builder.place_of);
    free(builder.need);
    free(builder.path);
    free(builder.roles);
    free(builder.folding);
    free(builder.activity);
    return *error;
}

int swvi_view_free(struct view *view)
{
    swvi_names_free(&view->names);
    swvi_rows_free(&view->places);
    swvi_tree_free(&view->nodes);
    free(view->node_of);
    return view->error;
}

const char *swvi_place_marks(uint32_t flags)
{
    if (flags & SWV_FRAME_NAMED_LATER)
        return flags & SWV_FRAME_SCANNED ? " (approximate) (scanned)" : " (approximate)";
    if (flags & SWV_FRAME_RESTORED)
        return flags & SWV_FRAME_SCANNED ? " (tail call) (scanned)" : " (tail call)";
    return flags & SWV_FRAME_SCANNED ? " (scanned)" : "";
}

uint32_t swvi_view_title(struct view *view, uint32_t place)
{
    uint32_t flags = place_at(view, place)->flags, title = routine_of(view, place)->title;
    if (!*swvi_place_marks(flags))
        return title;
    return swvi_names_format(&view->names, "%s%s", name_at(&view->names, title),
                             swvi_place_marks(flags));
}

uint32_t swvi_view_label(struct view *view, uint32_t place)
{
    const char *title = name_at(&view->names, swvi_view_title(view, place));
    const char *mode = place_at(view, place)->kind == SWV_KIND_JIT ? "_[j]" : "";
    return swvi_names_format(&view->names, "%s%s", title,
                             place_at(view, place)->flags & SWV_FRAME_INLINED ? "_[i]" : mode);
}

void swvi_view_self(const struct view *view, unsigned activity, uint64_t *weights)
{
    enum {
        BATCH = 512
    };
    memset(weights, 0, view->nodes.rows.count * sizeof *weights);
    /* Each batch takes three loops that do not branch on the data, so that cache misses overlap. */
    for (uint32_t i = 1, end = count_of(view->profile, SAMPLES); i < end;) {
        uint32_t nodes[BATCH], periods[BATCH], count = 0;
        for (; i < end && count < BATCH; i++) {
            const struct sample *sample = sample_at(view->profile, i);
            nodes[count] = sample->stack;
            periods[count] = sample->weight;
            count += activity == ANY_ACTIVITY || sample->activity == activity;
        }
        for (uint32_t k = 0; k < count; k++)
            nodes[k] = view->node_of[nodes[k]];
        for (uint32_t k = 0; k < count; k++)
            weights[nodes[k]] += periods[k];
    }
}
