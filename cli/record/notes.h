/* Sentences for a recording's summary. Each is said once, so that a hundred workers make one. */
#ifndef SWV_CLI_RECORD_NOTES_H
#define SWV_CLI_RECORD_NOTES_H

#include "profile/recording/writer.h"

/* Zero it to begin. */
struct swvi_notes {
    char *said[128];
    size_t count;
};

/* Writes a note, unless it has been said. The last one that fits says that others are left out. */
void swvi_notes_add(struct swvi_notes *notes, struct swvi_writer *writer, const char *text);

bool swvi_notes_hold(const struct swvi_notes *notes, const char *text);

/* How many of the notes end with this text. */
size_t swvi_notes_ending(const struct swvi_notes *notes, const char *ending);

/*
 * Says those notes again, to a new writer, that `holds` accepts, and forgets the others. If it is
 * NULL, the newest are kept, up to half of the room.
 */
void swvi_notes_repeat(struct swvi_notes *notes, struct swvi_writer *writer,
                       bool (*holds)(const char *text, const void *user), const void *user);

void swvi_notes_clear(struct swvi_notes *notes);

#endif
