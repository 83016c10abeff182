/* The JSON writer: its punctuation, its numbers, and text that could break a file or a page. */
#include "profile/export/json.h"
#include "tests/support/test.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct sink sink;
static char *written;
static size_t written_size;
static int error;

static struct json *begin(bool in_html)
{
    error = 0;
    sink = (struct sink){.stream = open_memstream(&written, &written_size)};
    struct json *json = swvi_json_open(&sink, in_html, &error);
    assert_non_null(json);
    return json;
}

static void finish(struct json *json)
{
    swvi_json_close(json);
    assert_int_equal(fclose(sink.stream), 0);
}

static void assert_written(struct json *json, const char *expected)
{
    finish(json);
    assert_int_equal(error, 0);
    assert_string_equal(written, expected);
    free(written);
}

static void separates_nested_and_empty_values(void **state)
{
    (void)state;
    struct json *json = begin(false);
    swvi_json_object(json, NULL);
    swvi_json_array(json, "a");
    swvi_json_array(json, NULL);
    swvi_json_end_array(json);
    swvi_json_object(json, NULL);
    swvi_json_end_object(json);
    swvi_json_null(json, NULL);
    swvi_json_end_array(json);
    swvi_json_bool(json, "b", true);
    swvi_json_text(json, "c", "");
    swvi_json_end_object(json);
    assert_written(json, "{\"a\":[[],{},null],\"b\":true,\"c\":\"\"}");
}

static void numbers_are_exact(void **state)
{
    (void)state;
    struct json *json = begin(false);
    swvi_json_array(json, NULL);
    swvi_json_count(json, NULL, UINT64_MAX);
    const uint64_t times[] = {0, 1, 2500000, 10000000, UINT64_MAX};
    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        swvi_json_milliseconds(json, NULL, times[i]);
    swvi_json_end_array(json);
    assert_written(json, "[18446744073709551615,0,0.000001,2.5,10,18446744073709.551615]");
}

static void text_cannot_end_a_string_or_a_script(void **state)
{
    (void)state;
    const char *text = "\"\\\n\x01é</script><!--";
    struct json *json = begin(false);
    swvi_json_text(json, NULL, text);
    assert_written(json, "\"\\\"\\\\\\n\\u0001é</script><!--\"");
    json = begin(true);
    swvi_json_text(json, NULL, text);
    assert_written(json, "\"\\\"\\\\\\n\\u0001é\\u003c/script>\\u003c!--\"");
}

static void a_repeated_text_is_written_the_same(void **state)
{
    (void)state;
    struct json *json = begin(true);
    swvi_json_array(json, NULL);
    for (int round = 0; round < 2; round++) {
        swvi_json_text(json, NULL, "<a>");
        swvi_json_text(json, NULL, "\"");
    }
    swvi_json_end_array(json);
    assert_written(json, "[\"\\u003ca>\",\"\\\"\",\"\\u003ca>\",\"\\\"\"]");
}

static void output_leaves_before_the_end(void **state)
{
    (void)state;
    enum {
        LENGTH = 100000
    };
    static char text[LENGTH + 1];
    struct json *json = begin(true);
    swvi_json_text(json, NULL, memset(text, '<', LENGTH));
    assert_true((size_t)ftell(sink.stream) >= LENGTH * strlen("\\u003c") - sizeof json->buffer);
    finish(json);
    assert_int_equal(written_size, LENGTH * strlen("\\u003c") + 2);
    for (size_t at = 1; at < written_size - 1; at += strlen("\\u003c"))
        assert_memory_equal(written + at, "\\u003c", strlen("\\u003c"));
    free(written);
}

static void invalid_utf8_is_an_error(void **state)
{
    (void)state;
    struct json *json = begin(false);
    swvi_json_text(json, NULL, "\xff");
    finish(json);
    assert_int_equal(error, -EILSEQ);
    free(written);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separates_nested_and_empty_values),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(text_cannot_end_a_string_or_a_script),
        cmocka_unit_test(a_repeated_text_is_written_the_same),
        cmocka_unit_test(output_leaves_before_the_end),
        cmocka_unit_test(invalid_utf8_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
