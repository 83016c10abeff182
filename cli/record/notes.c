#include "cli/record/notes.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

bool swvi_notes_hold(const struct swvi_notes *notes, const char *text)
{
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->said[i], text) == 0)
            return true;
    return false;
}

size_t swvi_notes_ending(const struct swvi_notes *notes, const char *ending)
{
    size_t count = 0, length = strlen(ending);
    for (size_t i = 0; i < notes->count; i++) {
        size_t whole = strlen(notes->said[i]);
        count += whole >= length && strcmp(notes->said[i] + whole - length, ending) == 0;
    }
    return count;
}

void swvi_notes_add(struct swvi_notes *notes, struct swvi_writer *writer, const char *text)
{
    if (notes->count == ARRAY_LENGTH(notes->said) || swvi_notes_hold(notes, text))
        return;
    if (notes->count == ARRAY_LENGTH(notes->said) - 1)
        text = "There was more to say than a summary holds.";
    char *copy = strdup(text);
    if (copy)
        notes->said[notes->count++] = copy;
    swvi_writer_note(writer, text);
}

void swvi_notes_repeat(struct swvi_notes *notes, struct swvi_writer *writer,
                       bool (*holds)(const char *text, const void *user), const void *user)
{
    size_t kept = 0;
    for (size_t i = 0; i < notes->count; i++) {
        char *text = notes->said[i];
        if (holds ? holds(text, user) : notes->count - i <= ARRAY_LENGTH(notes->said) / 2) {
            swvi_writer_note(writer, text);
            notes->said[kept++] = text;
        } else {
            free(text);
        }
    }
    notes->count = kept;
}

void swvi_notes_clear(struct swvi_notes *notes)
{
    while (notes->count)
        free(notes->said[--notes->count]);
}
