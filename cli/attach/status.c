#include "cli/attach/status.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/proc_stat.h"

static FILE *open_file(pid_t id, const char *file)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id, id, file);
    return swvi_proc_open(path);
}

bool swvi_proc_field(pid_t id, const char *file, const char *key, char *value, size_t size)
{
    FILE *lines = open_file(id, file);
    char *line = NULL;
    size_t capacity = 0, length = strlen(key);
    const char *found = NULL;
    while (lines && !found && getline(&line, &capacity, lines) > 0)
        if (strncmp(line, key, length) == 0 && strchr(" :", line[length]))
            found = line + length + strspn(line + length, " :\t");
    snprintf(value, size, "%.*s", found ? (int)strcspn(found, "\n") : 0, found ? found : "");
    free(line);
    if (lines)
        fclose(lines);
    return found != NULL;
}

uint64_t swvi_status_number(pid_t id, const char *key)
{
    char text[512];
    swvi_proc_field(id, "status", key, text, sizeof text);
    const char *last = strrchr(text, '\t');
    return strtoull(last ? last : text, NULL, 10);
}

uint64_t swvi_status_signals(pid_t id, const char *key)
{
    char text[32];
    swvi_proc_field(id, "status", key, text, sizeof text);
    return strtoull(text, NULL, 16);
}

char swvi_state_of(pid_t id)
{
    uint64_t fields[STAT_FIELDS];
    swvi_proc_thread_stat(id, id, fields);
    return (char)fields[STAT_STATE];
}

int swvi_last_processor(pid_t tid)
{
    uint64_t fields[STAT_FIELDS];
    return swvi_proc_thread_stat(tid, tid, fields) ? (int)fields[STAT_PROCESSOR] : -1;
}

void swvi_name_of(pid_t id, char name[static 16])
{
    FILE *file = open_file(id, "comm");
    if (!file || !fgets(name, 16, file))
        *name = '\0';
    name[strcspn(name, "\n")] = '\0';
    if (file)
        fclose(file);
}

bool swvi_share_namespace(pid_t one, pid_t other, const char *kind)
{
    char paths[2][48];
    struct stat first, second;
    snprintf(paths[0], sizeof *paths, "/proc/%d/ns/%s", one, kind);
    snprintf(paths[1], sizeof *paths, "/proc/%d/ns/%s", other, kind);
    return stat(paths[0], &first) || stat(paths[1], &second) || first.st_ino == second.st_ino;
}

void swvi_ids_add(struct swvi_ids *ids, pid_t id)
{
    if (swvi_array_reserve(&ids->items, &ids->capacity, ids->count + 1, sizeof id))
        ids->items[ids->count++] = id;
}

void swvi_ids_list(struct swvi_ids *ids, const char *folder)
{
    ids->count = 0;
    DIR *names = opendir(folder);
    if (!names)
        return;
    for (const struct dirent *entry; (entry = readdir(names));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            swvi_ids_add(ids, id);
    }
    closedir(names);
}

void swvi_threads_of(pid_t pid, struct swvi_ids *threads)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    swvi_ids_list(threads, path);
}

pid_t swvi_living_thread(pid_t pid)
{
    if (swvi_is_alive(pid))
        return pid;
    struct swvi_ids threads = {0};
    swvi_threads_of(pid, &threads);
    pid_t found = 0;
    for (size_t i = 0; !found && i < threads.count; i++)
        found = swvi_is_alive(threads.items[i]) ? threads.items[i] : 0;
    free(threads.items);
    return found;
}
