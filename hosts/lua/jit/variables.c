#include "hosts/lua/jit/variables.h"

#define FIRST_NAME_BYTE 7 /* lower bytes stand for the hidden variables of loops */

static uint8_t next_byte(struct lj_variables *list)
{
    if (list->at >= list->end)
        return 0;
    if (list->at - list->held >= sizeof list->buffer) {
        size_t left = list->end - list->at;
        if (!lj_read(list->reader, list->buffer, list->at,
                     left < sizeof list->buffer ? left : sizeof list->buffer))
            return 0;
        list->held = list->at;
    }
    return list->buffer[list->at++ - list->held];
}

static uint32_t next_number(struct lj_variables *list)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint8_t byte = next_byte(list);
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

static void next_text(struct lj_variables *list, char *text, size_t size)
{
    size_t length = 0;
    for (uint8_t byte; (byte = next_byte(list));) {
        if (length < size - 1)
            text[length++] = (char)byte;
    }
    text[length] = '\0';
}

bool swvi_lj_next_local(struct lj_variables *list, char name[SWVI_NAME_SIZE])
{
    uint8_t first = next_byte(list);
    name[0] = (char)(first < FIRST_NAME_BYTE ? 0 : first);
    if (!first)
        return false;
    if (name[0])
        next_text(list, name + 1, SWVI_NAME_SIZE - 1);
    list->born += next_number(list);
    list->life = next_number(list);
    return true;
}

void swvi_lj_next_upvalue(struct lj_variables *list, char name[SWVI_NAME_SIZE])
{
    next_text(list, name, SWVI_NAME_SIZE);
}
