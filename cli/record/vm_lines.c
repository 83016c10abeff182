#include "cli/record/vm_lines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "hosts/table.h"

/* A build may run hundreds of Perl scripts, which must not crowd out the line that matters. */
#define MOST_NAMES_AN_OUTCOME 8

#define UNSUPPORTED " is not supported, so only its native frames show"

struct line {
    char text[512];
};

static struct line outcome_of(const struct swvi_finding *finding)
{
    struct line line;
    const char *in = *finding->file ? " in " : "";
    if (finding->result == 0)
        snprintf(line.text, sizeof line.text, ": %s was read", finding->name);
    else if (finding->result == -ENOSYS)
        snprintf(line.text, sizeof line.text, ": %s" UNSUPPORTED, finding->name);
    else if (finding->result == -ENODATA)
        snprintf(line.text, sizeof line.text,
                 ": %s%s%s is present but unread, so only its native frames show: %s",
                 finding->name, in, finding->file, finding->reason);
    else if (finding->result == -ESRCH)
        snprintf(line.text, sizeof line.text,
                 ": %s%s%s was found too late, so only its native frames show", finding->name, in,
                 finding->file);
    else
        snprintf(line.text, sizeof line.text,
                 ": %s%s%s was refused, so only its native frames show: %s", finding->name, in,
                 finding->file, finding->reason);
    return line;
}

static struct line describe(const struct swvi_vm_lines *lines, const char *process,
                            const struct swvi_finding *finding)
{
    struct line outcome = outcome_of(finding), line;
    snprintf(line.text, sizeof line.text, NOTE_OF_VM "%.20s%.450s", process, outcome.text);
    if (!swvi_notes_hold(&lines->notes, line.text) &&
        swvi_notes_ending(&lines->notes, outcome.text) >= MOST_NAMES_AN_OUTCOME)
        snprintf(line.text, sizeof line.text, NOTE_OF_VM "other programs%.450s", outcome.text);
    return line;
}

void swvi_vm_lines_say_unsearched(struct swvi_vm_lines *lines, const char *path, int error)
{
    struct line line;
    snprintf(line.text, sizeof line.text, "%.300s could not be searched for a VM: %s.",
             basename(path), strerror(-error));
    if (swvi_notes_ending(&lines->notes, strrchr(line.text, ':')) < MOST_NAMES_AN_OUTCOME)
        swvi_notes_add(&lines->notes, lines->writer, line.text);
}

static void advise_on_suspect(struct swvi_vm_lines *lines, const struct swvi_finding *finding)
{
    struct line line;
    const char *for_author = swvi_hosts[finding->host]->if_suspected;
    int length =
        snprintf(line.text, sizeof line.text, "To read %s in %s,", finding->name, finding->file);
    snprintf(line.text + length, sizeof line.text - (size_t)length,
             " install its debug package, or give --debug-dir the folder of its debug file, or "
             "record once with --debuginfod to fetch that file for later runs. %s",
             for_author ? for_author : "");
    if (swvi_notes_ending(&lines->notes, line.text + length) < MOST_NAMES_AN_OUTCOME)
        swvi_notes_add(&lines->notes, lines->writer, line.text);
}

void swvi_vm_lines_say(struct swvi_vm_lines *lines, const char *process,
                       const struct swvi_finding *finding)
{
    swvi_notes_add(&lines->notes, lines->writer, describe(lines, process, finding).text);
    if (finding->result == -ENODATA)
        advise_on_suspect(lines, finding);
}

bool swvi_vm_line_is_about(const char *text, const char *process)
{
    static const char others[] = NOTE_OF_VM "other programs";
    struct line line;
    int length = snprintf(line.text, sizeof line.text, NOTE_OF_VM "%.20s: ", process);
    return strncmp(text, line.text, (size_t)length) == 0 ||
           strncmp(text, others, sizeof others - 1) == 0 ||
           strncmp(text, NOTE_OF_VM, strlen(NOTE_OF_VM)) != 0;
}

void swvi_vm_lines_say_code_is_named(struct swvi_vm_lines *lines, const char *process)
{
    struct line line;
    for (size_t i = 0, count = lines->notes.count; i < count; i++) {
        const char *said = lines->notes.said[i], *outcome = strstr(said, UNSUPPORTED);
        int length = snprintf(line.text, sizeof line.text, NOTE_OF_VM "%.20s: ", process);
        if (!outcome || strcmp(outcome, UNSUPPORTED) != 0 ||
            strncmp(said, line.text, (size_t)length) != 0)
            continue;
        snprintf(line.text, sizeof line.text, "%.400s%s", said,
                 ", and the compiled code that its perf map or jitdump names");
        swvi_notes_add(&lines->notes, lines->writer, line.text);
    }
}

bool swvi_vm_lines_hold(const struct swvi_vm_lines *lines, const char *process,
                        const struct swvi_finding *finding)
{
    return swvi_notes_hold(&lines->notes, describe(lines, process, finding).text);
}
