#include "hosts/python/frame.h"

/* With no GIL, each thread runs a copy of the bytecode. Other threads replace the list of them. */
static uintptr_t bytecode_of(const struct reader *reader, uintptr_t code, const uint8_t *copy)
{
    const struct python_layout *layout = reader->layout;
    int32_t index = layout->frame.bytecode_copy ? int_at(copy, layout->frame.bytecode_copy) : 0;
    if (index <= 0)
        return code + layout->code.bytecode;
    uintptr_t copies = read_wild_word(reader, code + layout->code.bytecode_copies);
    return read_wild_word(reader, copies + (1 + (size_t)index) * sizeof copies);
}

bool swvi_python_read_frame(const struct reader *reader, uintptr_t address, bool is_wild,
                            struct python_frame *frame)
{
    const struct python_layout *layout = reader->layout;
    uint8_t copy[FRAME_BYTES];
    if (!copy_frame(reader, address, is_wild, copy))
        return false;
    frame->code = code_of(reader, copy);
    frame->previous = word_at(copy, layout->frame.previous);
    frame->owner = layout->frame.owner ? copy[layout->frame.owner] : OWNED_BY_THREAD;
    if (reader->build->minor == 10)
        frame->offset = 2 * (intptr_t)int_at(copy, layout->frame.instruction);
    else if (frame->owner < OWNED_BY_LOOP)
        frame->offset = (intptr_t)(word_at(copy, layout->frame.instruction) -
                                   bytecode_of(reader, frame->code, copy));
    else
        frame->offset = 0;
    return true;
}
