/*
 * V8's generated code keeps frame pointers, so a frame that is making a call nearly always has a
 * frame record at fp. An interrupted one may not: it may be in its prologue or its epilogue, and
 * many builtins and bytecode handlers make a frame only on their slow paths. Then fp is still the
 * caller's, and to follow it would skip that caller.
 *
 * In that case the return address is somewhere between sp and fp, or in a register. So if nothing
 * there looks like one, the record is the frame's own. If something does, it may be left over from
 * an earlier call, and the instructions ahead must decide.
 */
#include "hosts/v8/layout.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "hosts/v8/code.h"
#include "hosts/v8/place.h"

#define WORD ((int32_t)sizeof(uintptr_t))
#define LONGEST_CALL 13 /* mov r10, imm64; call r10 */
#define MAX_SEARCHED_WORDS 512
#define WORDS_AT_ONCE 16

/* The most that V8 puts in each. */
#define HANDLER_FRAME_BYTES 512
#define NEAR_BYTES 128 /* of code before a frame is made */
#define EPILOGUE_BYTES 48
#define SHIFT_BYTES 64

#define MAKE_FRAME "\x55\x48\x89\xe5"  /* push rbp; mov rbp, rsp */
#define LEAVE_FRAME "\x48\x8b\xe5\x5d" /* mov rsp, rbp; pop rbp */

/* How far under the CFA an entry keeps r12. The other registers follow. */
#define ENTRY_SAVES (-40)

/* The handler's sp and fp are loaded within this many bytes of an exit's last jump. */
#define THROW_BYTES 64

#define BYTES(text) text, sizeof(text) - 1

/* IS(code, "\x55") says whether the code begins with those bytes. */
#define IS(code, text) (memcmp(code, BYTES(text)) == 0)

/* The frame that is asked about. */
struct subject {
    struct v8_scene scene;
    struct v8_place place;
    int index;
    uintptr_t pc, sp, fp;
};

static uintptr_t word_at(const struct subject *subject, uintptr_t address)
{
    uintptr_t word;
    return swv_walk_read(subject->scene.heap.walk, &word, address, sizeof word) ? word : 0;
}

static uintptr_t value_of(const struct subject *subject, int reg)
{
    uintptr_t value;
    return swv_walk_reg(subject->scene.heap.walk, subject->index, reg, &value) ? value : 0;
}

static uint32_t offset_in_builtin(const struct subject *subject)
{
    return subject->place.offset - subject->scene.machine->builtin_offsets[subject->place.builtin];
}

/* Rows. */

static void save(swv_layout_row *row, swv_saved_reg saved)
{
    size_t at = 0;
    while (at < SWV_ROW_MAX_SAVED - 1 && row->saved[at].reg && row->saved[at].reg != saved.reg)
        at++;
    row->saved[at] = saved;
}

static void record_at(swv_layout_row *row, uint32_t reg)
{
    *row = (swv_layout_row){.cfa_reg = reg,
                            .cfa_offset = 2 * WORD,
                            .saved = {{.reg = SWV_REG_RBP, .offset = -2 * WORD}}};
}

static void return_address_at(swv_layout_row *row, int32_t from_sp)
{
    *row = (swv_layout_row){.cfa_reg = SWV_REG_RSP, .cfa_offset = from_sp + WORD};
}

static void return_address_in(swv_layout_row *row, int reg)
{
    *row = (swv_layout_row){.cfa_reg = SWV_REG_RSP, .saved = {{SWV_REG_RA, (uint16_t)reg, 0}}};
}

static void doubtful(swv_layout_row *row)
{
    record_at(row, SWV_REG_RBP);
    row->flags = SWV_ROW_DOUBTFUL;
}

/* Return addresses. */

static bool ends_in_call(const uint8_t *end)
{
    for (int length = 2; length <= 7; length++)
        if (end[-length] == 0xff && (end[1 - length] >> 3 & 7) == 2)
            return true;
    return end[-5] == 0xe8;
}

/* Deoptimisation redirects a return to a call through r13, or to the start of a builtin. */
static bool can_return_to(const struct subject *subject, uintptr_t address, bool from_cpp)
{
    const struct v8_scene *scene = &subject->scene;
    const struct v8_build *build = scene->heap.build;
    const struct v8_machine *machine = scene->machine;
    uint8_t code[8 + 3];
    if (address >> 47 || !(address >> 16))
        return false;
    struct v8_place place = swvi_v8_place_of(scene, address);
    if (!place.region &&
        !(from_cpp && address - scene->bias - build->module_start < build->module_size))
        return false;
    if (place.role == V8_TRANSFER && place.offset == machine->builtin_offsets[place.builtin])
        return true;
    return v8_read(&scene->heap, code, address - 8, sizeof code) &&
           (ends_in_call(code + 8) ||
            (place.region == V8_IN_HEAP &&
             (IS(code + 8, "\x41\xff\x55") || IS(code + 8, "\x41\xff\x95"))));
}

/* Where the call that ends at `pc` goes, if it is one of the forms that call a builtin. */
static uintptr_t callee_of(const struct subject *subject, uintptr_t pc)
{
    const struct v8_heap *heap = &subject->scene.heap;
    uint8_t code[LONGEST_CALL];
    const uint8_t *end = code + sizeof code;
    uintptr_t address;
    int32_t offset;
    if (!v8_read(heap, code, pc - sizeof code, sizeof code))
        return 0;
    memcpy(&offset, end - 4, sizeof offset);
    memcpy(&address, code + 2, sizeof address);
    if (IS(end - 7, "\x41\xff\x95")) /* call [r13 + offset] */
        return v8_word(heap, value_of(subject, SWV_REG_R13) + (uintptr_t)offset);
    if (IS(code, "\x49\xba") && IS(end - 3, "\x41\xff\xd2")) /* mov r10, address; call r10 */
        return address;
    return end[-5] == 0xe8 ? pc + (uintptr_t)offset : 0;
}

/* WebAssembly calls builtins through a table of jumps: jmp [rip + 2], with the address after it. */
static enum v8_role role_of_callee(const struct subject *subject, uintptr_t pc)
{
    uintptr_t callee = callee_of(subject, pc);
    uint8_t jump[8 + sizeof callee];
    if (callee && subject->place.region == V8_IN_WASM &&
        v8_read(&subject->scene.heap, jump, callee, sizeof jump) && IS(jump, "\xff\x25\x02\0\0\0"))
        memcpy(&callee, jump + 8, sizeof callee);
    return callee ? swvi_v8_place_of(&subject->scene, callee).role : V8_ROUTINE;
}

static bool returns_from(const struct subject *subject, int32_t from_sp)
{
    return can_return_to(subject, word_at(subject, subject->sp + (uintptr_t)from_sp), true);
}

/* Whether any word under fp, or any register, may be the frame's return address. */
static NOINLINE bool may_lack_frame(const struct subject *subject)
{
    uintptr_t words[WORDS_AT_ONCE];
    if (subject->fp - subject->sp > MAX_SEARCHED_WORDS * sizeof *words || returns_from(subject, 0))
        return true;
    for (uintptr_t at = subject->sp + WORD; at < subject->fp; at += sizeof words) {
        size_t size = subject->fp - at < sizeof words ? subject->fp - at : sizeof words;
        if (!swv_walk_read(subject->scene.heap.walk, words, at, size))
            return true;
        for (size_t i = 0; i < size / sizeof *words; i++)
            if (can_return_to(subject, words[i], false))
                return true;
    }
    for (int reg = SWV_REG_RAX; reg <= SWV_REG_R15; reg++)
        if (can_return_to(subject, value_of(subject, reg), false))
            return true;
    return false;
}

/* Takes only the return address and fp from a derived row, if it is believable. */
static bool accept_derived(const struct subject *subject, swv_layout_row *row)
{
    swv_saved_reg fp = {0}, pc = {.offset = -WORD};
    for (const swv_saved_reg *saved = row->saved; saved < row->saved + SWV_ROW_MAX_SAVED; saved++) {
        if (saved->reg == SWV_REG_RA)
            pc = *saved;
        else if (saved->reg == SWV_REG_RBP || saved->reg == SWV_REG_FP)
            fp = *saved;
    }
    if (row->cfa_reg == SWV_REG_RBP || row->cfa_reg == SWV_REG_FP) {
        record_at(row, SWV_REG_RBP);
        return true;
    }
    int32_t cfa = row->cfa_offset;
    if (pc.in_reg) {
        return_address_in(row, pc.in_reg);
        return !fp.reg && can_return_to(subject, value_of(subject, pc.in_reg), false);
    }
    return_address_at(row, cfa + pc.offset);
    if (fp.reg)
        save(row, (swv_saved_reg){SWV_REG_RBP, fp.in_reg, fp.offset - pc.offset - WORD});
    return returns_from(subject, cfa + pc.offset);
}

/*
 * Callees pop their arguments, except for the barriers, which are all that code without a frame
 * calls. An indirect jump is the least sure evidence, as it may be a switch's.
 */
static NOINLINE void derive(const struct subject *subject, swv_layout_row *row)
{
    static const uint32_t attempts[] = {SWV_DERIVE_CALLEE_POPS, 0,
                                        SWV_DERIVE_CALLEE_POPS | SWV_DERIVE_TAIL_JUMPS,
                                        SWV_DERIVE_TAIL_JUMPS};
    int error = -ENOENT;
    for (size_t i = 0; error == -ENOENT && i < ARRAY_LENGTH(attempts); i++)
        error = swv_walk_derive(subject->scene.heap.walk,
                                attempts[i] | SWV_DERIVE_UNALIGNED | SWV_DERIVE_RECORDS, row);
    if (error || !accept_derived(subject, row))
        doubtful(row);
}

/* Whether these bytes stand between `from` and `to`, which are close. Unreadable code may hold any.
 */
static NOINLINE bool code_has(const struct subject *subject, uintptr_t from, uintptr_t to,
                              const char *bytes, size_t length)
{
    uint8_t code[NEAR_BYTES];
    size_t size = to - from < sizeof code ? to - from : sizeof code;
    if (!v8_read(&subject->scene.heap, code, from, size))
        return true;
    for (size_t at = 0; at + length <= size; at++)
        if (code[at] == (uint8_t)*bytes && memcmp(code + at, bytes, length) == 0)
            return true;
    return false;
}

/*
 * Code that calls a prologue has as much of a frame as that has pushed so far, which its own
 * instructions do not show. But nothing is left over in such a frame, nor ever in Sparkplug's.
 */
static void lay_out_beginning(const struct subject *subject, swv_layout_row *row)
{
    if (subject->sp != subject->fp && word_at(subject, subject->sp) == subject->fp)
        record_at(row, SWV_REG_RSP);
    else if (subject->sp != subject->fp && returns_from(subject, 0))
        return_address_at(row, 0);
    else
        record_at(row, SWV_REG_RBP);
}

/* A handler's caller is the interpreter, whose frame has no marker. */
static bool lay_out_handler(const struct subject *subject, swv_layout_row *row)
{
    if (v8_is_frame_marker(word_at(subject, subject->fp + V8_FP_CONTEXT))) {
        record_at(row, SWV_REG_RBP);
        return true;
    }
    for (int32_t at = 0; at < HANDLER_FRAME_BYTES && subject->sp + (uintptr_t)at < subject->fp;
         at += WORD) {
        uintptr_t word = word_at(subject, subject->sp + (uintptr_t)at);
        if (swvi_v8_place_of(&subject->scene, word).role == V8_INTERPRETER &&
            can_return_to(subject, word, false)) {
            return_address_at(row, at);
            return true;
        }
    }
    return false;
}

/* An optimised function has its frame from its prologue up to an epilogue, and both are short. */
static NOINLINE bool lay_out_heap_code(const struct subject *subject, swv_layout_row *row)
{
    struct v8_code code;
    uintptr_t pc = subject->pc;
    if (!swvi_v8_find_code(&subject->scene.heap, pc, &code))
        return false;
    if (code.tier == V8_TIER_SPARKPLUG) {
        lay_out_beginning(subject, row);
        return true;
    }
    record_at(row, SWV_REG_RBP);
    if (code.tier == V8_TIER_NONE)
        return v8_is_regexp_frame(&subject->scene, subject->fp);
    return (pc - code.start > NEAR_BYTES || code_has(subject, code.start, pc, BYTES(MAKE_FRAME))) &&
           !code_has(subject, pc - EPILOGUE_BYTES, pc, BYTES(LEAVE_FRAME));
}

/*
 * To add arguments, plumbing keeps sp in r8, moves sp down, and copies. Until the first word is
 * copied, the return address is in the old place alone.
 */
static bool lay_out_shifting(const struct subject *subject, swv_layout_row *row)
{
    uintptr_t old_sp = value_of(subject, SWV_REG_R8);
    if (!code_has(subject, subject->pc - SHIFT_BYTES, subject->pc, BYTES("\x49\x89\xe0")) ||
        old_sp - subject->sp >= subject->fp - subject->sp ||
        !returns_from(subject, (int32_t)(old_sp - subject->sp)))
        return false;
    return_address_at(row, (int32_t)(old_sp - subject->sp));
    return true;
}

/* WebAssembly's first tier begins "mov r12d, function; call prologue", perhaps after a table's jmp.
 */
static NOINLINE bool is_before_wasm_prologue(const struct subject *subject)
{
    uintptr_t at = subject->pc;
    uint8_t code[5];
    int32_t offset;
    for (int i = 0; i < 3 && v8_read(&subject->scene.heap, code, at, sizeof code); i++) {
        memcpy(&offset, code + 1, sizeof offset);
        if (*code == 0xe8)
            return role_of_callee(subject, at + sizeof code) == V8_WASM_PROLOGUE;
        if (*code == 0xe9)
            at += sizeof code + (uintptr_t)offset;
        else if (IS(code, "\x41\xbc"))
            at += 6;
        else if (IS(code, "\x45\x31\xe4") || IS(code, "\x45\x33\xe4")) /* xor r12d, r12d */
            at += 3;
        else
            break;
    }
    return false;
}

static void decide(const struct subject *subject, swv_layout_row *row)
{
    if ((subject->place.role == V8_HANDLER && lay_out_handler(subject, row)) ||
        (subject->place.role == V8_PLUMBING && lay_out_shifting(subject, row)) ||
        (subject->place.region == V8_IN_HEAP && lay_out_heap_code(subject, row)))
        return;
    if (subject->place.region == V8_IN_WASM && is_before_wasm_prologue(subject))
        return_address_at(row, 0);
    else if (may_lack_frame(subject))
        derive(subject, row);
    else
        record_at(row, SWV_REG_RBP);
}

/* Frames that were interrupted. */

/* Some instructions leave no doubt. */
static bool by_instruction(const struct subject *subject, const uint8_t *code, swv_layout_row *row)
{
    if (IS(code, "\x48\x89\xe5")) /* mov rbp, rsp */
        record_at(row, SWV_REG_RSP);
    else if (subject->sp == subject->fp || IS(code, LEAVE_FRAME))
        record_at(row, SWV_REG_RBP);
    /* A ret also serves as a jump to a word that was pushed. */
    else if ((IS(code, MAKE_FRAME) || *code == 0xc2 || *code == 0xc3) && returns_from(subject, 0))
        return_address_at(row, 0);
    else
        return false;
    return true;
}

/* Each register is in its slot from when it is pushed until it is popped. */
static void add_entry_saves(const struct subject *subject, swv_layout_row *row)
{
    static const uint16_t saved[] = {SWV_REG_R12, SWV_REG_R13, SWV_REG_R14, SWV_REG_R15,
                                     SWV_REG_RBX};
    for (int32_t i = 0; i < (int32_t)ARRAY_LENGTH(saved); i++)
        if (subject->fp + (uintptr_t)(2 * WORD + ENTRY_SAVES - i * WORD) >= subject->sp)
            save(row, (swv_saved_reg){.reg = saved[i], .offset = ENTRY_SAVES - i * WORD});
}

static void lay_out_entry(const struct subject *subject, const uint8_t *code, swv_layout_row *row)
{
    if (!offset_in_builtin(subject) || *code == 0xc3) {
        return_address_at(row, 0);
    } else if (!by_instruction(subject, code, row)) {
        record_at(row, SWV_REG_RBP);
        add_entry_saves(subject, row);
    }
}

/* It holds its return address in a register while it pushes its caller's frame. */
static bool lay_out_prologue(const struct subject *subject, const uint8_t *code,
                             swv_layout_row *row)
{
    const struct v8_machine *machine = subject->scene.machine;
    uint32_t offset = subject->place.offset, number = machine->prologue_register;
    /* To tier up, it drops that address by "add rsp, 8" instead. */
    if (offset <= machine->prologue_pop ||
        (IS(code, "\x48\x83\xc4\x08") &&
         role_of_callee(subject, word_at(subject, subject->sp)) == V8_PROLOGUE))
        return_address_at(row, 0);
    else if (offset <= machine->prologue_push || (code[0] == 0x41 && code[1] == 0x48 + number))
        return_address_in(row, SWV_REG_DWARF((int)number));
    else
        return false;
    return true;
}

/* It does so in rdi. To call C++, it keeps that in the frame that it has made, under the marker. */
static void lay_out_wasm_prologue(const struct subject *subject, const uint8_t *code,
                                  swv_layout_row *row)
{
    uintptr_t offset = offset_in_builtin(subject), kept = subject->fp - 2 * sizeof kept;
    if (!offset || *code == 0xc3)
        return_address_at(row, 0);
    else if (offset > sizeof MAKE_FRAME - 1 && kept >= subject->sp &&
             can_return_to(subject, word_at(subject, kept), false))
        return_address_at(row, (int32_t)(kept - subject->sp));
    else
        return_address_in(row, SWV_REG_RDI);
}

/* An exit throws by loading the sp and then the fp of the frame that catches, through r13. */
static NOINLINE bool is_throwing(const struct subject *subject)
{
    uint8_t code[THROW_BYTES + 8];
    uintptr_t behind = offset_in_builtin(subject);
    size_t size = behind < THROW_BYTES ? behind : THROW_BYTES;
    if (!v8_read(&subject->scene.heap, code, subject->pc - size, size + 8))
        return true;
    for (const uint8_t *at = code; at + 4 <= code + size; at++)
        if ((IS(at, "\x49\x8b\xa5") && IS(at + 7, "\x49\x8b\xad")) ||
            (IS(at, "\x49\x8b\x65") && IS(at + 4, "\x49\x8b\x6d")))
            return true;
    return false;
}

static NOINLINE void lay_out_interrupted(const struct subject *subject, swv_layout_row *row)
{
    enum v8_role role = subject->place.role;
    uint8_t code[4] = {0};
    if (role == V8_TRANSFER || (!v8_read(&subject->scene.heap, code, subject->pc, sizeof code) &&
                                !v8_read(&subject->scene.heap, code, subject->pc, 1)))
        doubtful(row);
    else if (role == V8_ENTRY)
        lay_out_entry(subject, code, row);
    else if (role == V8_SWITCH || (role == V8_EXIT && is_throwing(subject)))
        row->flags = SWV_ROW_SWITCHING;
    else if (role == V8_WASM_PROLOGUE)
        lay_out_wasm_prologue(subject, code, row);
    else if (!(role == V8_PROLOGUE && lay_out_prologue(subject, code, row)) &&
             !by_instruction(subject, code, row))
        decide(subject, row);
}

/* Frames that are making a call. */

static NOINLINE void lay_out_calling(const struct subject *subject, swv_layout_row *row)
{
    enum v8_role callee = role_of_callee(subject, subject->pc);
    if (callee == V8_PROLOGUE || callee == V8_WASM_PROLOGUE) {
        lay_out_beginning(subject, row);
    } else if (subject->place.role == V8_WASM_PROLOGUE) {
        lay_out_wasm_prologue(subject, &(uint8_t){0}, row);
    } else if (subject->place.role == V8_SWITCH) {
        /* The first frame on such a stack has 0 for its return address. */
        record_at(row, SWV_REG_RBP);
        row->flags = v8_word(&subject->scene.heap, subject->fp + WORD) ? 0 : SWV_ROW_ROOT;
    } else if (callee == V8_BARRIER) {
        decide(subject, row);
    } else {
        record_at(row, SWV_REG_RBP);
        if (subject->place.role == V8_ENTRY)
            add_entry_saves(subject, row);
        row->flags = SWV_ROW_CACHEABLE;
    }
}

/*
 * Neither a prologue nor a barrier leads to code in the heap. So where such code calls such code,
 * the caller has a plain record, and its call need not be read.
 */
static void repeat_record(const struct subject *subject)
{
    const struct v8_isolate *isolate = &subject->scene.isolate;
    uintptr_t start = isolate->code_start, end = start + isolate->code_size;
    if (isolate->blob - start < isolate->code_size && subject->pc < isolate->blob)
        end = isolate->blob - 1;
    else if (isolate->blob - start < isolate->code_size)
        start = isolate->blob + subject->scene.machine->blob_size;
    swv_walk_repeat(subject->scene.heap.walk, start, end - start);
}

bool swvi_v8_layout(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    const swv_frame *frame = swv_walk_frame(walk, index);
    struct subject subject = {v8_scene_of(walk, user), {0}, index, frame->pc, frame->sp, 0};
    if (!frame->sp || !swv_walk_reg(walk, index, SWV_REG_FP, &subject.fp))
        return false;
    subject.place = swvi_v8_place_of_frame(&subject.scene, index);
    if (!subject.place.region)
        return false;
    uintptr_t original = subject.scene.bias + subject.scene.machine->blob + subject.place.offset;
    if (subject.place.region == V8_IN_BLOB && original != subject.pc)
        swv_walk_original_pc(walk, original);
    if (!subject.scene.isolate.address && subject.place.role != V8_ENTRY)
        swvi_v8_find_isolate(&subject.scene, index);

    if (subject.place.role == V8_DEOPTIMIZER)
        row->flags = SWV_ROW_SWITCHING;
    else if (frame->flags & SWV_FRAME_INTERRUPTED)
        lay_out_interrupted(&subject, row);
    else
        lay_out_calling(&subject, row);
    if (subject.place.region != V8_IN_HEAP)
        return true;
    /* C++ may call a regular expression without an entry, and its rbx is in no fixed slot. */
    save(row, (swv_saved_reg){SWV_REG_RBX, SWV_SAVED_LOST, 0});
    if (row->cfa_reg == SWV_REG_RBP)
        repeat_record(&subject);
    return true;
}
