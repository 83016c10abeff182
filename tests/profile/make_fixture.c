/* Usage: make_profile_fixture FIXTURE NAMESAKES   Writes recordings for tests that are not in C. */
#include "tests/profile/fixture.h"

int main(int argc, char **argv)
{
    struct swvi_writer *writer;
    if (argc != 3 || write_fixture(argv[1]) < 0 ||
        swvi_writer_open(argv[2], &fixture_run, &writer, NULL) < 0)
        return 1;
    /* A real run often meets a library before the program. */
    swv_source_frame start = native("start", 0);
    start.module = &library_module;
    ADD(writer, ((struct swvi_sample){.weight = 2, .time_ns = 5}), start);
    add_namesakes(writer);
    int result = swvi_writer_finish(writer, NULL);
    swvi_writer_free(writer);
    return result < 0;
}
