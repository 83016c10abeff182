#include "profile/command_line.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static bool names_a_file(const char *word)
{
    return access(word, F_OK) == 0;
}

char *swvi_command_line(char *const *words, bool full)
{
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    if (!stream)
        return NULL;
    fputs(*words, stream);
    while (*++words)
        fprintf(stream, " %s", full || names_a_file(*words) ? *words : "…");
    if (fclose(stream) == 0)
        return line;
    free(line);
    return NULL;
}

/* A host that sets its title for `ps` writes over its first word, often with all of its words. */
char *swvi_own_program(void)
{
    const char *word = program_invocation_name, *file = (const char *)getauxval(AT_EXECFN);
    bool is_intact = strcmp(word, file ? basename(file) : "") == 0 || names_a_file(word);
    return strdup(is_intact ? word : file ? file : "");
}
