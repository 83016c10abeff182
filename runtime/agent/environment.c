#include "runtime/agent/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "runtime/agent/protocol.h"
#include "runtime/signals/system.h"

enum {
    MAX_COMMANDS = 3, /* record, its folders of debug files, and catch */
    MAX_LISTS = 3
};

/* A variable is a list that must hold our item, or else it is all ours. */
struct variable {
    const char *prefix, *item;
    const char *separators; /* NULL if it is all ours: then any value will do, an inner run's too */
    const char *ending;     /* by which our item is known, whichever installation it is from */
    const char *intact;     /* its longer ending, unless a shell or make has expanded the token */
    bool stays;             /* it may be the user's own, and harms no program */
};

static struct variable variables[MAX_LISTS + MAX_COMMANDS];
static size_t variable_count, command_count;
static const char *agent_path;

/* The loader tells the path with the platform's name in the place of PLATFORM_FOLDER. */
static size_t private_folder_length(const char *path)
{
    static const char private_folder[] = "/stackweave";
    const char *file = strrchr(path, '/');
    const char *folder = file ? memrchr(path, '/', (size_t)(file - path)) : NULL;
    if (!folder)
        return 0;
    bool is_private = file - folder == sizeof private_folder - 1 &&
                      memcmp(folder, private_folder, sizeof private_folder - 1) == 0;
    return (size_t)((is_private ? file : folder) - path);
}

__attribute__((constructor)) static void describe_lists(void)
{
    static char folder[PATH_MAX], entry[PATH_MAX + NAME_MAX + 2];
    Dl_info self;
    if (agent_path || !dladdr(&agent_path, &self))
        return;
    agent_path = self.dli_fname;
    const char *file = basename(agent_path);
    int length = (int)private_folder_length(agent_path);
    snprintf(folder, sizeof folder, "%.*s/%s", length, agent_path, PLATFORM_FOLDER);
    snprintf(entry, sizeof entry, "%s/%s", folder, file);
    /* A space ends an entry of LD_PRELOAD, but not one of LD_LIBRARY_PATH. */
    bool has_space = strchr(folder, ' ');
    const char *item = has_space ? file : entry, *intact = has_space ? file : entry + length;
    variables[variable_count++] = (struct variable){"LD_PRELOAD=", item, ": ", file, intact, false};
    if (has_space)
        variables[variable_count++] =
            (struct variable){"LD_LIBRARY_PATH=", folder, ":;", folder, folder, false};
    variables[variable_count++] =
        (struct variable){"ASAN_OPTIONS=", ASAN_OPTION, ":, ", ASAN_OPTION, ASAN_OPTION, true};
}

void swvi_environment_remember(const char *prefix, const char *value)
{
    static char kept[MAX_COMMANDS][PATH_MAX + 64];
    describe_lists(); /* the caller's constructor may run before ours */
    if (!agent_path || command_count == MAX_COMMANDS)
        return;
    char *item = kept[command_count++];
    snprintf(item, sizeof *kept, "%s", value);
    variables[variable_count++] = (struct variable){.prefix = prefix, .item = item};
}

/* access leaves out the capabilities that exec will drop, and open meets a sandbox's rules. */
bool swvi_environment_reaches_agent(void)
{
    if (!agent_path)
        return true;
    if (SYSTEM(faccessat, AT_FDCWD, agent_path, R_OK) < 0)
        return false;
    long fd = SYSTEM(openat, AT_FDCWD, agent_path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        SYSTEM(close, fd);
    return fd >= 0 || fd == -EMFILE;
}

static bool is_entry_of(const struct variable *variable, const char *entry)
{
    return strncmp(entry, variable->prefix, strlen(variable->prefix)) == 0;
}

/* The loader takes the last of several entries. */
static const char *value_of(const struct variable *variable, char *const *environment)
{
    const char *value = "";
    for (; environment && *environment; environment++)
        if (is_entry_of(variable, *environment))
            value = *environment + strlen(variable->prefix);
    return value;
}

static bool ends_with(const char *item, size_t length, const char *ending)
{
    size_t tail = strlen(ending);
    return length >= tail && memcmp(item + length - tail, ending, tail) == 0;
}

static size_t count_items(const struct variable *variable, const char *value, const char *ending)
{
    if (!variable->separators)
        return *value != '\0';
    for (size_t count = 0;; value++) {
        size_t length = strcspn(value, variable->separators);
        count += ends_with(value, length, ending);
        value += length;
        if (!*value)
            return count;
    }
}

/* With no command to serve, as when the recorder has ended, nothing is put back. */
static bool must_change(const struct variable *variable, const char *value, bool with_agent)
{
    size_t ours = count_items(variable, value, variable->ending);
    if (!with_agent)
        return ours && !variable->stays;
    return ours ? ours != count_items(variable, value, variable->intact) : command_count > 0;
}

static size_t pointer_count(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count + variable_count + 1;
}

size_t swvi_environment_copy_size(char *const *environment, bool with_agent)
{
    size_t size = 0;
    for (const struct variable *at = variables; at < variables + variable_count; at++) {
        const char *value = value_of(at, environment);
        if (must_change(at, value, with_agent))
            size += strlen(at->prefix) + strlen(value) + strlen(at->item) + sizeof ":";
    }
    return size ? size + pointer_count(environment) * sizeof(char *) : 0;
}

static char *put(char *end, const char *text)
{
    return mempcpy(end, text, strlen(text));
}

static char *put_without_our_item(char *end, const struct variable *variable, const char *value)
{
    if (!variable->separators)
        return end;
    for (bool is_first = true;; value++) {
        size_t length = strcspn(value, variable->separators);
        if (!ends_with(value, length, variable->ending)) {
            end = is_first ? mempcpy(end, value, length) : mempcpy(end, value - 1, length + 1);
            is_first = false;
        }
        value += length;
        if (!*value)
            return end;
    }
}

char **swvi_environment_copy(char *const *environment, bool with_agent, void *room)
{
    char **copy = room, **end = copy, *text = (char *)(copy + pointer_count(environment));
    bool changes[ARRAY_LENGTH(variables)] = {0};
    for (size_t i = 0; i < variable_count; i++)
        changes[i] = must_change(&variables[i], value_of(&variables[i], environment), with_agent);
    for (char *const *entry = environment; entry && *entry; entry++) {
        bool stays = true;
        for (size_t i = 0; i < variable_count; i++)
            stays &= !changes[i] || !is_entry_of(&variables[i], *entry);
        if (stays)
            *end++ = *entry;
    }
    for (size_t i = 0; i < variable_count; i++) {
        if (!changes[i])
            continue;
        const char *value = value_of(&variables[i], environment);
        char *entry = text, *start = put(text, variables[i].prefix);
        text = put_without_our_item(start, &variables[i], value);
        if (with_agent)
            text = put(put(text, text > start ? ":" : ""), variables[i].item);
        if (text > start)
            *end++ = entry;
        *text++ = '\0';
    }
    *end = NULL;
    return copy;
}
