#include "tests/hosts/lua/puc/tally.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define SLOTS 8192

struct line {
    size_t length;
    char text[1000];
};

static struct {
    unsigned long count;
    struct line line;
} slots[SLOTS];

/* The function in which a plain capture last found a Lua function running. */
static uintptr_t interpreter;

static void find_interpreter(const swv_stack *stack)
{
    const swv_frame *frame = swv_stack_next(stack, NULL);
    while (frame && frame->kind != SWV_KIND_INTERPRETED)
        frame = swv_stack_next(stack, frame);
    while (frame && !(frame->flags & SWV_FRAME_PHYSICAL))
        frame = swv_stack_next(stack, frame);
    if (frame)
        interpreter = frame->function_start;
}

char *describe_stack(const swv_stack *stack)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    find_interpreter(stack);
    fprintf(out, "%d %u %d\n", stack->end, stack->flags, stack->activity);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        fprintf(out, "%d\t%u\t%d\t%d\t%s\t%s\t%s\n", frame->kind, frame->flags, frame->first_line,
                frame->line, frame->vm ? frame->vm : "", frame->name ? frame->name : "",
                frame->source ? frame->source : "");
    fclose(out);
    return text;
}

static void add_text(struct line *line, const char *text)
{
    for (; *text && line->length < sizeof line->text - 1; text++)
        line->text[line->length++] = *text;
    line->text[line->length] = '\0';
}

static void add_number(struct line *line, const char *prefix, unsigned number)
{
    char digits[12] = {0}, *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    add_text(line, prefix);
    add_text(line, first);
}

/*
 * Innermost first: `name` for a C function, `first:line` for a Lua one, `?first:line` if the line
 * is approximate, and `|` for an interpreter frame. Direct recursion is written twice at most.
 */
static void add_frames(struct line *line, const swv_stack *stack)
{
    const swv_frame *inner = NULL;
    int repeats = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame)); inner = frame) {
        if (frame->kind == SWV_KIND_INTERPRETED) {
            bool same = inner && inner->kind == frame->kind && inner->line == frame->line;
            repeats = same ? repeats + 1 : 0;
            if (repeats < 2) {
                add_number(line, frame->flags & SWV_FRAME_APPROXIMATE ? " ?" : " ",
                           (unsigned)frame->first_line);
                add_number(line, ":", (unsigned)frame->line);
            }
        } else if (frame->flags & SWV_FRAME_PHYSICAL && frame->function_start == interpreter) {
            add_text(line, " |");
        } else if (frame->vm) {
            add_text(line, " ");
            add_text(line, frame->name ? frame->name : "[C]");
        }
    }
}

void tally_add(const swv_stack *stack)
{
    struct line line = {0};
    add_number(&line, "", stack->end);
    add_number(&line, " ", stack->flags);
    add_number(&line, " ", stack->activity);
    add_frames(&line, stack);
    size_t slot = swvi_hash_bytes(0, line.text, line.length);
    for (size_t tries = 0; tries < SLOTS; tries++, slot++) {
        __typeof__(&slots[0]) entry = &slots[slot % SLOTS];
        if (!entry->count)
            entry->line = line;
        if (strcmp(entry->line.text, line.text) == 0) {
            entry->count++;
            return;
        }
    }
    abort();
}

char *tally_take(void)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    for (size_t i = 0; i < SLOTS; i++) {
        if (slots[i].count)
            fprintf(out, "%lu %s\n", slots[i].count, slots[i].line.text);
        slots[i].count = 0;
    }
    fclose(out);
    return text;
}
