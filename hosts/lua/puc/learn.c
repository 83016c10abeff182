#include "hosts/lua/puc/learn.h"

#include "hosts/lua/puc/frames.h"

static const swv_frame *frame_at(const struct observation *seen, int index)
{
    return swv_walk_frame(seen->reader.walk, index);
}

static bool in_binary(const struct learner *learner, uintptr_t address)
{
    const struct swvi_binary *binary = learner->binary;
    return address >= binary->module.start && address < binary->module.end &&
           address - binary->module.bias <= INT32_MAX;
}

void swvi_puc_learn_function(struct learner *learner, uintptr_t address, enum role role)
{
    struct build *build = &learner->build;
    uintptr_t start, bias = learner->binary->module.bias;
    size_t length;
    if (!in_binary(learner, address) || swvi_puc_known(build, address - bias) ||
        swv_function_range(address, &start, &length) < 0)
        return;
    if (build->function_count == MAX_FUNCTIONS) {
        learner->overflowed = true;
        return;
    }
    struct known_function *at = build->functions + build->function_count++;
    for (; at > build->functions && at[-1].start > start - bias; at--)
        at[0] = at[-1];
    *at = (struct known_function){(uint32_t)(start - bias), (uint32_t)length, role};
}

static void vote(struct votes *votes, const struct observation *seen, int index, uintptr_t value)
{
    const swv_frame *frame = frame_at(seen, index);
    size_t places = PLACE_SLOT + (frame->cfa - frame->sp) / sizeof value;
    votes->places = (uint16_t)(places < PLACE_LIMIT ? places : PLACE_LIMIT);
    votes->rounds++;
    for (unsigned place = 0; place < votes->places; place++) {
        if (swvi_puc_place(&seen->reader, index, place) != value)
            continue;
        votes->held[place]++;
        if (place < PLACE_SLOT && swvi_puc_place(&seen->reader, index + 1, place) != value)
            votes->set_here[place] = true;
    }
}

static void learn_site(struct learner *learner, const struct observation *seen, int index, int kind)
{
    struct build *build = &learner->build;
    uintptr_t pc = frame_at(seen, index)->pc;
    if (!in_binary(learner, pc))
        return;
    const struct site *known = swvi_puc_site(&seen->reader, index);
    size_t number = known ? (size_t)(known - build->sites) : build->site_count;
    if (number == MAX_SITES) {
        learner->overflowed = true;
        return;
    }
    build->site_count += !known;
    build->sites[number].pc = (uint32_t)(pc - learner->binary->module.bias);
    build->sites[number].kinds |= kind;
    vote(&learner->site_states[number], seen, index, seen->state);
    swvi_puc_learn_function(learner, pc - 1, ROLE_PLUMBING);
}

void swvi_puc_learn_interpreter(struct learner *learner, const struct observation *seen)
{
    const swv_frame *largest = NULL;
    size_t largest_length = 0;
    for (int index = seen->probe + 1; index < seen->entry; index++) {
        const swv_frame *frame = frame_at(seen, index);
        uintptr_t start;
        size_t length;
        if (swv_function_range(frame->pc - 1, &start, &length) == 0 && length > largest_length) {
            largest = frame;
            largest_length = length;
        }
    }
    if (largest) {
        swvi_puc_learn_function(learner, largest->pc - 1, ROLE_EXECUTE);
        learner->build.execute_frame_size = (uint32_t)(largest->cfa - largest->sp);
    }
}

/*
 * The compiler may move the interpreter's error paths to a function of their own. That function is
 * known by having the interpreter's caller and frame size.
 */
static void learn_cold_part(struct learner *learner, const struct observation *seen, int index)
{
    const swv_frame *frame = frame_at(seen, index);
    const struct site *caller = swvi_puc_site(&seen->reader, index + 1);
    if (caller && caller->kinds == SITE_ENTERS &&
        frame->cfa - frame->sp == learner->build.execute_frame_size)
        swvi_puc_learn_function(learner, frame->pc - 1, ROLE_EXECUTE);
}

static void learn_registers(struct learner *learner, const struct observation *seen,
                            const struct thread *thread, int index)
{
    struct call call = {.parent = thread->top_call};
    do
        swvi_puc_call(&seen->reader, thread, call.parent, &call);
    while (call.kind == CALL_C);
    if (call.kind != CALL_LUA)
        return;
    vote(&learner->execute_call, seen, index, call.at);
    vote(&learner->execute_pc, seen, index, call.saved_pc);
}

/* Returns the frame of the thread's outermost protected call, or -1. */
static int learn_sites(struct learner *learner, const struct observation *seen)
{
    const struct reader *reader = &seen->reader;
    struct thread thread;
    if (!swvi_puc_thread(reader, seen->state, false, &thread))
        return -1;
    learn_site(learner, seen, seen->probe + 1, SITE_CALLS_C);
    uintptr_t jump = thread.error_jump;
    bool innermost = true;
    for (int index = seen->probe + 1; index < seen->entry; index++) {
        const swv_frame *frame = frame_at(seen, index);
        learn_cold_part(learner, seen, index);
        if (swvi_puc_role(reader, index) == ROLE_EXECUTE) {
            learn_site(learner, seen, index + 1, SITE_ENTERS);
            if (innermost)
                learn_registers(learner, seen, &thread, index);
            innermost = false;
        }
        if (jump >= frame->sp && jump < frame->cfa) {
            learn_site(learner, seen, index, SITE_PROTECTS);
            if (!(jump = peek_word(reader, jump)))
                return index;
        }
    }
    return -1;
}

void swvi_puc_learn_calls(struct learner *learner, const struct observation *seen, enum role role)
{
    int base = learn_sites(learner, seen);
    /*
     * An interpreter frame beyond the thread's outermost protected call shows that a script resumed
     * the thread. The caller of that protected call is then the resume, even if link-time
     * optimisation has inlined lua_resume into another function.
     */
    for (int index = base + 1; base >= 0 && index < seen->entry; index++)
        if (swvi_puc_role(&seen->reader, index) == ROLE_EXECUTE &&
            swvi_puc_role(&seen->reader, base + 2) != ROLE_RESUME)
            swvi_puc_learn_function(learner, frame_at(seen, base + 1)->pc - 1, ROLE_RESUME);
    for (int index = seen->probe + 1; index < seen->entry; index++) {
        const struct site *caller = swvi_puc_site(&seen->reader, index + 1);
        if (!caller || !(caller->kinds & SITE_CALLS_C))
            swvi_puc_learn_function(learner, frame_at(seen, index)->pc - 1, role);
    }
}

/*
 * Only the function that the interpreter called is marked as the collector. The functions that it
 * calls also serve other parts of the VM.
 */
void swvi_puc_learn_collector(struct learner *learner, const struct observation *seen)
{
    for (int index = seen->probe + 2; index < seen->entry; index++) {
        if (swvi_puc_role(&seen->reader, index) == ROLE_EXECUTE) {
            swvi_puc_learn_function(learner, frame_at(seen, index - 1)->pc - 1, ROLE_COLLECTOR);
            return;
        }
    }
}

/*
 * The place with the most votes, if it has at least `needed`. In a tie, a register that the
 * function itself set wins: any other register may hold a caller's value, and a slot may be left
 * from a dead frame. A protected call must keep its variables in memory across setjmp, so with
 * `favour_slots` a slot comes before the other registers.
 */
static uint16_t elect(const struct votes *votes, unsigned needed, bool favour_slots)
{
    unsigned best = PLACE_NONE, best_score = 0;
    for (unsigned place = 0; place < votes->places; place++) {
        bool is_slot = place >= PLACE_SLOT;
        unsigned score = 4U * votes->held[place] +
                         (!is_slot && votes->set_here[place] ? 2 : is_slot == favour_slots);
        if (votes->held[place] && votes->held[place] >= needed && score > best_score) {
            best = place;
            best_score = score;
        }
    }
    return (uint16_t)best;
}

const char *swvi_puc_conclude(struct learner *learner)
{
    struct build *build = &learner->build;
    unsigned version = swvi_puc_layouts[build->layout].version, found = 0;
    for (size_t i = 0; i < build->site_count; i++) {
        struct site *site = &build->sites[i];
        const struct votes *votes = &learner->site_states[i];
        site->state = elect(votes, votes->rounds, site->kinds & SITE_PROTECTS);
        if (site->state != PLACE_NONE)
            found |= site->kinds;
    }
    /* 5.1's interpreter has no variable for the call, and 5.2's and 5.3's none for the pc. */
    build->execute_call = build->execute_pc = PLACE_NONE;
    if (version != 501)
        build->execute_call =
            elect(&learner->execute_call, learner->execute_call.rounds / 2, false);
    if (version != 502 && version != 503)
        build->execute_pc = elect(&learner->execute_pc, learner->execute_pc.rounds / 4, false);
    if (learner->overflowed)
        return "it has too many ways to make a call";
    if (found != (SITE_CALLS_C | SITE_ENTERS | SITE_PROTECTS))
        return "its native frames do not show which state they run";
    if (version != 501 && build->execute_call == PLACE_NONE)
        return "its interpreter's frame does not show which call it runs";
    return NULL;
}
