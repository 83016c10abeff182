#include "profile/view.h"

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
    [WAITING] = "[waiting]",
    [QUEUED] = "[queued for a CPU]",
};

enum {
    HIDDEN = UINT32_MAX
};
enum need {
    AS_CALLER = 1 << 0,
    BY_SAMPLE = 1 << 1
};

struct builder {
    struct view *view;
    enum detail detail;
    uint32_t show;
    uint32_t *place_of; /* by frame: 0 until it is needed, or HIDDEN */
    uint8_t *need;      /* by stack */
    uint32_t *path;     /* room for one stack */
    uint32_t markers[MARKER_COUNT], truncations[UINT8_MAX + 1];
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

/* Generated code that goes by its address may be anything, such as a regular expression. */
static bool may_be_script(const swv_profile *profile, const struct frame *frame)
{
    return frame->kind != SWV_KIND_NATIVE &&
           !(function_at(profile, frame->function)->flags & SWV_FRAME_NO_SYMBOL);
}

static uint32_t make_place(struct builder *builder, const struct frame *frame)
{
    struct view *view = builder->view;
    if ((frame->flags & SWV_FRAME_VM_INTERNAL && !(builder->show & SWV_SHOW_VM_INTERNALS)) ||
        (frame->flags & SWV_FRAME_SCANNED && !(builder->show & SWV_SHOW_SCANNED)) ||
        (builder->show & SWV_SHOW_SCRIPTS_ONLY && !may_be_script(view->profile, frame)))
        return HIDDEN;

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

/* The node for a stack, given the node for its parent. */
static uint32_t descend(struct builder *builder, uint32_t node, const struct stack *stack)
{
    const swv_profile *profile = builder->view->profile;
    if (!stack->parent)
        return begin(builder, stack);

    const struct frame *frame = frame_at(profile, stack->frame);
    const struct frame *caller = frame_at(profile, stack_at(profile, stack->parent)->frame);
    if ((frame->flags ^ caller->flags) & SWV_FRAME_UNPLACED)
        node =
            mark(builder, node, frame->flags & SWV_FRAME_UNPLACED ? UNPLACED_BEGIN : UNPLACED_END);
    if (!builder->place_of[stack->frame])
        builder->place_of[stack->frame] = make_place(builder, frame);
    uint32_t place = builder->place_of[stack->frame];
    return place == HIDDEN ? node : child(builder->view, node, place);
}

static bool is_from_vm(const swv_profile *profile, const struct frame *frame)
{
    return may_be_script(profile, frame) || frame->trust == SWV_TRUST_VM;
}

/*
 * The node for a stack that lacks its innermost VM frames. The marker that says so goes after the
 * VM's last known frame, so the node cannot be derived from the parent stack's node.
 */
static uint32_t map_trimmed(struct builder *builder, uint32_t number)
{
    const swv_profile *profile = builder->view->profile;
    size_t count = 0, last_known = SIZE_MAX;
    for (; number; number = stack_at(profile, number)->parent) {
        const struct stack *stack = stack_at(profile, number);
        if (last_known == SIZE_MAX &&
            (!stack->parent || is_from_vm(profile, frame_at(profile, stack->frame))))
            last_known = count;
        builder->path[count++] = number;
    }
    uint32_t node = 0;
    while (count-- > 0) {
        node = descend(builder, node, stack_at(profile, builder->path[count]));
        if (count == last_known)
            node = mark(builder, node, VM_TRIMMED);
    }
    return node;
}

static void build(struct builder *builder)
{
    struct view *view = builder->view;
    const swv_profile *profile = view->profile;
    uint32_t count = count_of(profile, STACKS);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++)
        builder->need[sample_at(profile, i)->stack] = BY_SAMPLE;
    for (uint32_t i = count - 1; i > 0; i--)
        if (builder->need[i])
            builder->need[stack_at(profile, i)->parent] |= AS_CALLER;

    for (uint32_t i = 1; i < count && !view->error; i++) {
        const struct stack *stack = stack_at(profile, i);
        if (!(stack->flags & SWV_STACK_VM_TRIMMED) && builder->need[i] &&
            (builder->need[i] & AS_CALLER || !is_unseen(stack)))
            view->node_of[i] = descend(builder, view->node_of[stack->parent], stack);
        else if (builder->need[i] & BY_SAMPLE && !is_unseen(stack))
            view->node_of[i] = map_trimmed(builder, i);
    }
    enum marker empty = builder->show & SWV_SHOW_SCRIPTS_ONLY ? NO_SCRIPT : NO_FRAMES;
    for (uint32_t i = 1; i < count; i++) {
        if (!(builder->need[i] & BY_SAMPLE))
            continue;
        uint32_t root = state_root(builder, stack_at(profile, i));
        if (is_unseen(stack_at(profile, i)))
            view->node_of[i] = mark(builder, root, NOT_SEEN);
        else if (view->node_of[i] == root)
            view->node_of[i] = mark(builder, root, empty);
    }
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
