/* Writes old.swv and new.swv, two runs at different rates, for the test of the diff's page. */
#include "tests/profile/fixture.h"

/* In milliseconds, in each run. The machine has become a fifth slower. */
static const struct {
    const char *script, *leaf; /* either may be NULL */
    int line, ms[2];
} costs[] = {
    {"steady", NULL, 10, {1800, 2160}}, {"steady", "leaf", 10, {200, 240}},
    {"grown", NULL, 20, {600, 3000}},   {"shrunk", NULL, 30, {1000, 200}},
    {NULL, "removed", 0, {802, 0}},     {NULL, HOSTILE, 0, {0, 500}},
};

static int write_run(const char *path, int side, int period_ms)
{
    struct swvi_writer *writer;
    struct swvi_run run = {.period_ns = (uint64_t)period_ms * 1000000};
    int result = swvi_writer_open(path, &run, &writer, NULL);
    if (result < 0)
        return result;
    for (size_t i = 0; i < sizeof costs / sizeof *costs; i++) {
        for (int ms = 0; ms < costs[i].ms[side]; ms += period_ms) {
            swv_source_frame frames[3] = {native("main", 0)};
            size_t count = 1;
            if (costs[i].script)
                frames[count++] =
                    script(costs[i].script, "app.lua", costs[i].line + 3 * side, 0, 0);
            if (costs[i].leaf)
                frames[count++] = native(costs[i].leaf, 0);
            add_stack(writer, SAMPLE(0), frames, count);
        }
    }
    result = swvi_writer_finish(writer, NULL);
    swvi_writer_free(writer);
    return result;
}

int main(void)
{
    return write_run("old.swv", 0, 2) < 0 || write_run("new.swv", 1, 1) < 0;
}
