/* A function's source file as it is now, and whether that is the text that was profiled. */
#ifndef SWV_PROFILE_REPORT_SOURCE_TEXT_H
#define SWV_PROFILE_REPORT_SOURCE_TEXT_H

#include "profile/names.h"

/* Files that mix tabs with spaces line up only at a terminal's own tab stops. */
enum {
    TAB_COLUMNS = 8
};

enum text_state {
    TEXT_SAME,
    TEXT_NEWER,     /* as recorded, but written after the program was built or had started */
    TEXT_UNCHECKED, /* the recording has no checksum of it */
    TEXT_MODIFIED,  /* likewise, and it was written after the recording began */
    TEXT_CHANGED,
    TEXT_UNREADABLE,
    TEXT_NO_FILE /* the source is no path */
};

struct source_text {
    enum text_state state;
    int cause;     /* an errno value, if it is unreadable */
    uint32_t path; /* a text */
    char *bytes;   /* NULL from TEXT_CHANGED on */
    char **lines;  /* in the bytes, by number from 1 */
    uint32_t line_count;
};

/* Reads the file that a routine's lines with this source, which is a text, are in. */
struct source_text swvi_source_text_read(struct names *names, uint32_t routine, uint32_t source);

void swvi_source_text_free(struct source_text *text);

/*
 * The line on which a function seems to end, by its braces or else its indentation. It begins at
 * `first`, and is known to reach `known`.
 */
uint32_t swvi_source_text_find_end(const struct source_text *text, uint32_t first, uint32_t known);

#endif
