/*
 * The stack is scanned for return addresses into the function that makes protected calls. Such an
 * address may be left from a call that has returned, so it only says where to look for a lua_State.
 * The proof is that the state's chain of error handlers leads back to that part of the stack.
 */
#include "hosts/lua/puc/search.h"

#include "base/util.h"

#define MAX_SEARCHED (512 * 1024)
#define MAX_NESTING 256

/* A protected call's frame, most of it a jmp_buf, ends within this many bytes. */
#define FRAME_BYTES 640

/* If that frame keeps its lua_State in a register, a callee has saved it this near. */
#define CALLEE_BYTES 256

/* On aarch64, a saved return address may carry a pointer signature above these bits. */
#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

#define WORD sizeof(uintptr_t)

static void begin(const struct reader *reader, struct search *search)
{
    uintptr_t top = swv_walk_stack_top(reader->walk), at = 0;
    for (int index = reader->depth - 1; !at && index >= 0; index--)
        at = swv_walk_frame(reader->walk, index)->sp;
    if (!at)
        at = (uintptr_t)__builtin_frame_address(0);
    search->at = (at + WORD - 1) & -WORD;
    search->end = top > at + MAX_SEARCHED ? at + MAX_SEARCHED : top;
}

static const struct site *protecting_site(const struct reader *reader, uintptr_t pc)
{
    const struct build *build = reader->build;
    if (pc - reader->bias > UINT32_MAX)
        return NULL;
    for (const struct site *site = build->sites; site < build->sites + build->site_count; site++)
        if (site->pc == pc - reader->bias && site->kinds & SITE_PROTECTS)
            return site;
    return NULL;
}

static bool protects(const struct reader *reader, const struct search *search, uintptr_t slot,
                     struct thread *thread)
{
    uintptr_t state = peek_word(reader, slot);
    if (state < 4096 || (state > search->at - FRAME_BYTES && state < search->end) ||
        !swvi_puc_thread(reader, state, true, thread))
        return false;
    uintptr_t jump = thread->error_jump;
    for (int count = 0; count < MAX_NESTING && jump && jump < search->at; count++)
        if (!swv_walk_read_wild(reader->walk, &jump, jump, sizeof jump))
            return false;
    return jump - search->at < FRAME_BYTES;
}

static bool find_state(const struct reader *reader, const struct search *search,
                       const struct site *site, struct thread *thread)
{
    /* On x86-64 a frame begins right after its callee's return address, so the slot is known. */
    if (site->state >= PLACE_SLOT && site->state < PLACE_LIMIT &&
        protects(reader, search, search->at + (site->state - PLACE_SLOT) * WORD, thread))
        return true;
    for (uintptr_t slot = search->at - CALLEE_BYTES; slot < search->at + CALLEE_BYTES; slot += WORD)
        if (protects(reader, search, slot, thread))
            return true;
    return false;
}

bool swvi_puc_search(const struct reader *reader, struct search *search, struct thread *thread)
{
    if (!search->at)
        begin(reader, search);
    uintptr_t words[32];
    while (search->at + WORD <= search->end) {
        size_t count = (search->end - search->at) / WORD;
        if (count > ARRAY_LENGTH(words))
            count = ARRAY_LENGTH(words);
        if (!peek(reader, words, search->at, count * WORD))
            return false;
        for (size_t i = 0; i < count; i++) {
            search->at += WORD;
            const struct site *site = protecting_site(reader, words[i] & ADDRESS_BITS);
            if (site && find_state(reader, search, site, thread))
                return true;
        }
    }
    return false;
}
