#include "hosts/lua/ranking.h"

#include "base/util.h"

static bool is_listed(const char *text, const char (*list)[16], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, list[i]) == 0)
            return true;
    return false;
}

enum swvi_rank swvi_name_as_prefix(struct swvi_name *table, enum swvi_rank rank)
{
    static const char standard[][16] = {"coroutine", "debug",  "io",    "math", "os",
                                        "package",   "string", "table", "utf8"};
    if (is_listed(table->text, standard, ARRAY_LENGTH(standard)))
        rank = SWVI_RANK_STANDARD;
    /* The io library registers the metatable of files under this key. */
    if (strcmp(table->text, "FILE*") == 0)
        *table = (struct swvi_name){"file"};
    swvi_name_append(table, rank == SWVI_RANK_METATABLE ? ":" : ".");
    return rank;
}

void swvi_name_offer(struct swvi_best_name *best, const struct swvi_name *name, enum swvi_rank rank,
                     struct swvi_trail trail)
{
    /* Old names that Lua keeps for functions that now have another. */
    static const char obsolete[][16] = {"math.atan2", "math.mod", "string.gfind"};
    if (is_listed(name->text, obsolete, ARRAY_LENGTH(obsolete)))
        rank = SWVI_RANK_C_MODULE;
    size_t length = strlen(name->text), best_length = strlen(best->name->text);
    if (rank != best->rank      ? rank < best->rank
        : length != best_length ? length < best_length
                                : strcmp(name->text, best->name->text) < 0) {
        *best->name = *name;
        best->rank = rank;
        best->trail = trail;
    }
}
