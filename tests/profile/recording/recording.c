/* The .swv file: whole, cut short, damaged, from another version, and on a disk that is full. */
#include "profile/recording/recording.h"
#include "tests/profile/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static swv_profile_error error = {.size = sizeof error};

static swv_profile *open_profile(const char *path, int expected)
{
    swv_profile *profile = NULL;
    assert_int_equal(swv_profile_open(path, &profile, &error), expected);
    return profile;
}

static uint8_t *fixture_bytes(size_t *size)
{
    assert_int_equal(write_fixture("fixture.swv"), 0);
    return (uint8_t *)read_file("fixture.swv", size);
}

static void assert_holds(const char *path, const char *expected)
{
    char *text = read_file(path, NULL);
    assert_string_equal(text, expected);
    free(text);
}

static size_t count_files(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void saving_a_recording_loses_nothing(void **state)
{
    (void)state;
    assert_int_equal(write_fixture("first.swv"), 0);
    swv_profile *first = open_profile("first.swv", 0);
    assert_int_equal(swv_profile_save(first, "second.swv", NULL, NULL), 0);
    swv_profile *second = open_profile("second.swv", 0);
    assert_int_equal(swv_profile_sample_count(second), 8);
    for (int table = MODULES; table < TABLE_COUNT; table++) {
        assert_int_equal(count_of(first, table), count_of(second, table));
        assert_memory_equal(first->tables[table].items, second->tables[table].items,
                            (size_t)count_of(first, table) * first->tables[table].item_size);
    }
    assert_memory_equal(&first->run, &second->run, sizeof first->run);
    assert_int_equal(frame_at(second, 1)->trust, SWV_TRUST_UNWIND_DATA);
    swv_profile_destroy(first);
    assert_folded(second, 0, fixture_folded);
}

static void a_file_opens_while_it_is_written(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("running.swv");
    add_fixture(writer);
    assert_int_equal(swvi_writer_flush(writer, NULL), 0);
    assert_folded(open_profile("running.swv", 1), 0, fixture_folded);
    assert_contains(error.text, "running.swv is cut short");
    swvi_writer_free(writer);
}

static void every_cut_keeps_the_whole_samples_before_it(void **state)
{
    (void)state;
    enum {
        SAMPLE_COUNT = 20
    };
    size_t ends[SAMPLE_COUNT], size;
    struct swvi_writer *writer = open_writer("cut.swv");
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        ADD(writer, SAMPLE(.time_ns = i), native("main", 0), script("f", "a.lua", 1, i, 0));
        assert_int_equal(swvi_writer_flush(writer, NULL), 0);
        free(read_file("cut.swv", &ends[i]));
    }
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);

    enum {
        MAX_CHECK_SIZE = 7
    }; /* what a flush adds after its last sample */
    uint8_t *bytes = (uint8_t *)read_file("cut.swv", &size);
    for (size_t cut = HEADER_SIZE; cut < size; cut++) {
        size_t at_least = 0, at_most = 0;
        for (int i = 0; i < SAMPLE_COUNT; i++) {
            at_least += ends[i] - 3 <= cut;
            at_most += ends[i] - MAX_CHECK_SIZE <= cut;
        }
        swv_profile *profile;
        assert_int_equal(swvi_recording_parse(bytes, cut, "cut", &profile, NULL), 1);
        assert_in_range(swv_profile_sample_count(profile), at_least, at_most);
        uint64_t count = swv_profile_sample_count(profile);
        swv_profile_destroy(profile);

        /* After a loss of power, zeros may begin anywhere. */
        uint8_t *padded = memcpy(calloc(1, size), bytes, cut);
        assert_int_equal(swvi_recording_parse(padded, size, "cut", &profile, NULL), 1);
        assert_int_equal(swv_profile_sample_count(profile), count);
        swv_profile_destroy(profile);
        free(padded);
    }
    free(bytes);
}

static void every_flipped_bit_is_an_error(void **state)
{
    (void)state;
    size_t size;
    uint8_t *bytes = fixture_bytes(&size);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        swv_profile *profile;
        bytes[bit / 8] ^= 1 << bit % 8;
        int result = swvi_recording_parse(bytes, size, "damaged", &profile, NULL);
        if (result >= 0)
            fail_msg("bit %zu of byte %zu of %zu went unnoticed", bit % 8, bit / 8, size);
        bytes[bit / 8] ^= 1 << bit % 8;
    }
    free(bytes);
}

static void assert_refused(const void *bytes, size_t size, int code, const char *cause)
{
    write_file("bad.swv", bytes, size);
    assert_null(open_profile("bad.swv", code));
    assert_contains(error.text, "bad.swv");
    assert_contains(error.text, cause);
}

#define REFUSED(text, code, cause) assert_refused(text, sizeof(text) - 1, code, cause)
#define VERSION_1 RECORDING_MAGIC "\x01\x00"

static void other_files_are_refused_with_the_cause(void **state)
{
    (void)state;
    REFUSED("", -ENOEXEC, "is empty");
    REFUSED("main;f 1\n", -ENOEXEC, "not a stackweave recording");
    REFUSED(RECORDING_MAGIC "\x02\x00", -ENOTSUP, "newer stackweave");
    REFUSED(VERSION_1 "\x0b\x02\x01\x01", -EBADMSG, "corrupt at byte 10");
    REFUSED(VERSION_1 "\x01\xff\xff\xff\x7f", -EBADMSG, "longer than 1 MiB");
    REFUSED(VERSION_1 "\x05\x00\x06\x04\x01\x81\x80\x02", -EFBIG, "deeper than 32,768");
    assert_null(open_profile("absent.swv", -ENOENT));
    assert_null(open_profile(".", -EISDIR));
    assert_null(open_profile("/dev/zero", -ENOEXEC));

    write_file("huge.swv", VERSION_1, HEADER_SIZE);
    assert_int_equal(truncate("huge.swv", (off_t)RECORDING_MAX_SIZE + 1), 0);
    assert_null(open_profile("huge.swv", -EFBIG));
    assert_contains(error.text, "larger than 4 GiB");
}

static void misuse_is_an_error_that_changes_nothing(void **state)
{
    (void)state;
    assert_int_equal(write_fixture("fixture.swv"), 0);
    swv_profile *profile = open_profile("fixture.swv", 0);
    assert_int_equal(swv_profile_open("absent.swv", &profile, NULL), -ENOENT);
    assert_int_equal(swv_profile_open("/dev/null", &profile, NULL), -ENOEXEC);
    swv_save_options options = {.size = sizeof options, .show = 1U << 31};
    assert_int_equal(swv_profile_save(profile, "flag.folded", &options, NULL), -EOPNOTSUPP);
    assert_int_equal(count_files("flag.*"), 0);
    assert_folded(profile, 0, fixture_folded);
}

static void an_error_is_filled_only_as_far_as_its_size(void **state)
{
    (void)state;
    const size_t start = offsetof(swv_profile_error, text);
    for (size_t size = 0; size < start + 8; size++) {
        swv_profile_error small = {.size = size, .text = "############"};
        char expected[] = "############";
        if (size > start)
            *(char *)mempcpy(expected, "cannot open", size - start - 1) = '\0';
        swv_profile *profile;
        assert_int_equal(swv_profile_open("absent.swv", &profile, &small), -ENOENT);
        assert_memory_equal(small.text, expected, sizeof expected);
        assert_int_equal(small.size, size);
    }

    /* A later version's fields are left alone, however long the text. */
    struct {
        swv_profile_error known;
        char added[8];
    } later = {.known.size = sizeof later, .added = "kept"};
    char path[2000] = "";
    memset(path, 'x', sizeof path - 1);
    swv_profile *profile;
    assert_int_equal(swv_profile_open(path, &profile, &later.known), -ENAMETOOLONG);
    assert_int_equal(strlen(later.known.text), sizeof later.known.text - 1);
    assert_string_equal(later.added, "kept");
}

/* Written from docs/recording-format.md, not by the writer. */
static void what_a_later_minor_version_adds_is_skipped(void **state)
{
    (void)state;
    static const char file[] =
        RECORDING_MAGIC "\x01\x07"
                        "\x0a\x01\x64"                          /* run */
                        "\x01\x01\x66"                          /* "f" */
                        "\x80\x01\x03xyz"                       /* tag 128 */
                        "\x03\x0c\x01\0\0\0\0\0\0\0\0\0\0\x55"  /* function, and more */
                        "\x04\x04\x01\x00\x00\x09"              /* frame of kind 9 */
                        "\x05\x01\x01"                          /* root */
                        "\x06\x04\x01\x01\x01\x77"              /* calls, and more */
                        "\x07\x00"                              /* thread */
                        "\x0b\x07\x01\x02\x00\x2a\x04\x00\x11"; /* sample, and more */
    write_file("later.swv", file, sizeof file - 1);
    assert_folded(open_profile("later.swv", 1), 0, "f 5\n");
}

/* Their low bits are those of a whole stack, and of JIT code. */
static void wide_values_are_not_taken_for_known_ones(void **state)
{
    (void)state;
    static const char file[] =
        RECORDING_MAGIC "\x01\x07"
                        "\x0a\x01\x64"                                 /* run */
                        "\x01\x01\x66"                                 /* "f" */
                        "\x03\x01\x01"                                 /* function */
                        "\x04\x09\x01\x00\x80\x80\x80\x80\x10\x82\x02" /* flag 2^32, kind 258 */
                        "\x05\x04\x81\x02\x80\x02"                     /* end 257, flag 256 */
                        "\x06\x03\x01\x01\x01"                         /* calls */
                        "\x07\x00"                                     /* thread */
                        "\x0b\x02\x01\x02";                            /* sample */
    write_file("later.swv", file, sizeof file - 1);
    assert_folded(open_profile("later.swv", 1), 0, "[truncated: unknown];f 1\n");
}

/* The checksum is that of the header, as Python's zlib gives it. */
static void the_last_check_may_be_spelled_in_any_way(void **state)
{
    (void)state;
    static const char file[] =
        VERSION_1 "\x8c\x00\x86\x00\xcf\xb2\x94\x85\x07\x2a\x0d\x08" RECORDING_TRAILER;
    write_file("padded.swv", file, sizeof file - 1);
    assert_folded(open_profile("padded.swv", 0), 0, "");
    REFUSED(VERSION_1 "\x0d\x08" RECORDING_TRAILER, -EBADMSG, "its end is damaged");
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

static void a_failed_save_leaves_the_older_file(void **state)
{
    (void)state;
    assert_int_equal(write_fixture("fixture.swv"), 0);
    swv_profile *profile = open_profile("fixture.swv", 0);
    static const char *const paths[] = {"old.swv",   "old.folded",     "old.html",
                                        "old.pb.gz", "old.gecko.json", "old.speedscope.json"};
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++) {
        write_file(paths[i], "older", 5);
        limit_file_size(100);
        int result = swv_profile_save(profile, paths[i], NULL, &error);
        limit_file_size(RLIM_INFINITY);
        assert_int_equal(result, -EFBIG);
        assert_contains(error.text, paths[i]);
        assert_holds(paths[i], "older");

        swv_save_options options = {.size = sizeof options, .format = (uint32_t)i + 1};
        FILE *full = fopen("/dev/full", "w");
        assert_int_equal(swv_profile_write(profile, full, &options, NULL), -ENOSPC);
        fclose(full);
    }
    assert_int_equal(count_files("old.*"), ARRAY_LENGTH(paths));
    swv_profile_destroy(profile);
}

static void a_full_disk_during_the_run_loses_no_sample(void **state)
{
    (void)state;
    write_file("full.swv", "older", 5);
    struct swvi_writer *writer = open_writer("full.swv");
    add_fixture(writer);
    limit_file_size(300);
    int flushed = swvi_writer_flush(writer, NULL), finished = swvi_writer_finish(writer, &error);
    limit_file_size(RLIM_INFINITY);
    assert_int_equal(flushed, -EFBIG);
    assert_int_equal(finished, -EFBIG);
    assert_contains(error.text, "cannot write full.swv");
    assert_holds("full.swv", "older");
    assert_folded(snapshot(writer), 0, fixture_folded);

    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_folded(open_profile("full.swv", 0), 0, fixture_folded);
    assert_int_equal(count_files("full.*"), 1);
}

static void a_file_removed_during_the_run_is_saved_again(void **state)
{
    (void)state;
    static const char *const changes[] = {"rm out/*", "rm out/*; echo other >out/p.swv",
                                          "rm -r out; mkdir out", "rm -r out"};
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++) {
        mkdir("out", 0700);
        struct swvi_writer *writer = open_writer("out/p.swv");
        add_fixture(writer);
        assert_int_equal(swvi_writer_flush(writer, NULL), 0);
        struct run run = run_command(60, "%s", changes[i]);
        run_free(&run);
        bool has_folder = access("out", F_OK) == 0;
        assert_int_equal(swvi_writer_finish(writer, &error), has_folder ? 0 : -ENOENT);
        assert_folded(snapshot(writer), 0, fixture_folded);
        swvi_writer_free(writer);

        char spare[64];
        snprintf(spare, sizeof spare, "stackweave-%d.swv", getpid());
        if (!has_folder)
            assert_contains(error.text, spare);
        assert_folded(open_profile(has_folder ? "out/p.swv" : spare, 0), 0, fixture_folded);
    }
}

static void replacing_keeps_links_and_modes(void **state)
{
    (void)state;
    write_file("real.swv", "older", 5);
    assert_int_equal(chmod("real.swv", 0600), 0);
    assert_int_equal(symlink("real.swv", "link.swv"), 0);
    assert_int_equal(write_fixture("link.swv"), 0);
    struct stat status;
    assert_int_equal(stat("real.swv", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_folded(open_profile("real.swv", 0), 0, fixture_folded);
}

static void a_host_that_reuses_the_descriptor_is_not_harmed(void **state)
{
    (void)state;
    int next = open("hosts", O_RDWR | O_CREAT, 0600);
    close(next);
    struct swvi_writer *writer = open_writer("moved.swv");
    assert_int_equal(close(next), 0);
    assert_int_equal(open("hosts", O_RDWR), next);
    add_fixture(writer);
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_int_equal(close(next), 0);
    assert_holds("hosts", "");
    assert_folded(open_profile("moved.swv", 0), 0, fixture_folded);
}

static void paths_are_checked_without_a_trace(void **state)
{
    (void)state;
    assert_int_equal(swvi_output_check("new.pb.gz", NULL), SWV_FORMAT_PPROF);
    assert_int_equal(swvi_output_check("new/a.html", NULL), -ENOENT);
    assert_int_equal(swvi_output_check("new.json", &error), -EINVAL);
    assert_contains(error.text, ".swv, .folded, .html, .speedscope.json, .gecko.json, .pb.gz");
    swvi_writer_free(open_writer("new.swv"));
    assert_int_equal(count_files("new*"), 0);
}

static void samples_are_put_in_order_of_time(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct swvi_writer *writer = open_writer(NULL);
    for (int i = 0; i < 5000; i++)
        ADD(writer, SAMPLE(.time_ns = next_random(&seed) % 100000), native("main", 0));
    swv_profile *profile = snapshot(writer);
    for (uint32_t i = 2; i <= 5000; i++)
        assert_true(sample_at(profile, i - 1)->time_ns <= sample_at(profile, i)->time_ns);
    swv_profile_destroy(profile);
    swvi_writer_free(writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saving_a_recording_loses_nothing),
        cmocka_unit_test(a_file_opens_while_it_is_written),
        cmocka_unit_test(every_cut_keeps_the_whole_samples_before_it),
        cmocka_unit_test(every_flipped_bit_is_an_error),
        cmocka_unit_test(other_files_are_refused_with_the_cause),
        cmocka_unit_test(misuse_is_an_error_that_changes_nothing),
        cmocka_unit_test(an_error_is_filled_only_as_far_as_its_size),
        cmocka_unit_test(what_a_later_minor_version_adds_is_skipped),
        cmocka_unit_test(wide_values_are_not_taken_for_known_ones),
        cmocka_unit_test(the_last_check_may_be_spelled_in_any_way),
        cmocka_unit_test(a_failed_save_leaves_the_older_file),
        cmocka_unit_test(a_full_disk_during_the_run_loses_no_sample),
        cmocka_unit_test(a_file_removed_during_the_run_is_saved_again),
        cmocka_unit_test(replacing_keeps_links_and_modes),
        cmocka_unit_test(a_host_that_reuses_the_descriptor_is_not_harmed),
        cmocka_unit_test(paths_are_checked_without_a_trace),
        cmocka_unit_test(samples_are_put_in_order_of_time),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
