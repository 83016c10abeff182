#include "runtime/agent/environment.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "runtime/agent/protocol.h"

#define MAX_REPAIR_BYTES (16U * 1024)

/* A list that must hold our item. Any value of our own variable will do: an inner run's, too. */
struct variable {
    const char *prefix, *item, *sign;
};

static struct variable variables[4];
static size_t variable_count;
static const char *own_path;

void swvi_environment_remember(const char *prefix, const char *value)
{
    static char kept[PATH_MAX + 64], folder[PATH_MAX];
    Dl_info self;
    if (!dladdr(&own_path, &self) || strchr(self.dli_fname, ':'))
        return;
    own_path = self.dli_fname;
    const char *file = basename(own_path);
    snprintf(kept, sizeof kept, "%s", value);
    variables[variable_count++] = (struct variable){prefix, kept, ""};
    variables[variable_count++] = (struct variable){"ASAN_OPTIONS=", ASAN_OPTION, ASAN_OPTION};
    /* A space ends an entry of LD_PRELOAD, but not one of LD_LIBRARY_PATH. */
    const char *entry = strchr(own_path, ' ') ? file : own_path;
    variables[variable_count++] = (struct variable){"LD_PRELOAD=", entry, file};
    if (entry == own_path)
        return;
    snprintf(folder, sizeof folder, "%.*s", (int)(file - own_path - 1), own_path);
    variables[variable_count++] = (struct variable){"LD_LIBRARY_PATH=", folder, folder};
}

static bool is_entry_of(const struct variable *variable, const char *entry)
{
    return strncmp(entry, variable->prefix, strlen(variable->prefix)) == 0;
}

/* NULL if it is as we need it; else its value, to which our item must be added. */
static const char *lacking_value(const struct variable *variable, char *const *environment)
{
    const char *value = "";
    for (; environment && *environment; environment++)
        if (is_entry_of(variable, *environment))
            value = *environment + strlen(variable->prefix);
    return *value && strstr(value, variable->sign) ? NULL : value;
}

static size_t pointer_count(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count + variable_count + 1;
}

size_t swvi_environment_repair_size(char *const *environment)
{
    size_t size = 0;
    for (const struct variable *at = variables; at < variables + variable_count; at++) {
        const char *value = lacking_value(at, environment);
        size += value ? strlen(at->prefix) + strlen(value) + strlen(at->item) + sizeof ":" : 0;
    }
    /* The loader would complain aloud of an object that this user or this root cannot reach. */
    if (!size || access(own_path, R_OK))
        return 0;
    size += pointer_count(environment) * sizeof(char *);
    return size <= MAX_REPAIR_BYTES ? size : 0;
}

char **swvi_environment_repair(char *const *environment, void *room)
{
    char **copy = room, **end = copy, *text = (char *)(copy + pointer_count(environment));
    for (char *const *entry = environment; entry && *entry; entry++)
        *end++ = *entry;
    for (const struct variable *at = variables; at < variables + variable_count; at++) {
        const char *value = lacking_value(at, environment);
        if (!value)
            continue;
        char **kept = copy;
        for (char **entry = copy; entry < end; entry++)
            if (!is_entry_of(at, *entry))
                *kept++ = *entry;
        *kept = text;
        end = kept + 1;
        text = stpcpy(stpcpy(text, at->prefix), value);
        text = stpcpy(stpcpy(text, *value ? ":" : ""), at->item) + 1;
    }
    *end = NULL;
    return copy;
}
