#include "profile/json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void flush(struct json *json)
{
    swvi_sink_write(json->sink, json->buffer, json->used);
    json->used = 0;
}

static void print(void *context, const char *bytes, size_t size)
{
    static const char less_than[] = "\\u003c";
    struct json *json = context;
    for (size_t i = 0; i < size; i++) {
        if (json->used > sizeof json->buffer - sizeof less_than)
            flush(json);
        if (bytes[i] == '<' && json->in_html)
            json->used = (size_t)(stpcpy(json->buffer + json->used, less_than) - json->buffer);
        else
            json->buffer[json->used++] = bytes[i];
    }
}

struct json *swvi_json_open(struct sink *sink, bool in_html, int *error)
{
    struct json *json = calloc(1, sizeof *json);
    if (json)
        json->generator = yajl_gen_alloc(NULL);
    if (!json || !json->generator) {
        free(json);
        *error = -ENOMEM;
        return NULL;
    }
    json->sink = sink;
    json->in_html = in_html;
    yajl_gen_config(json->generator, yajl_gen_print_callback, print, json);
    return json;
}

void swvi_json_close(struct json *json)
{
    if (!json)
        return;
    flush(json);
    yajl_gen_free(json->generator);
    free(json);
}

static void put_key(struct json *json, const char *key)
{
    if (key)
        yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key));
}

void swvi_json_text(struct json *json, const char *key, const char *text)
{
    put_key(json, key);
    put_key(json, text);
}

/* yajl_gen_integer goes through sprintf, which would be most of the time of a large export. */
void swvi_json_count(struct json *json, const char *key, uint64_t count)
{
    char digits[20], *end = digits + sizeof digits, *start = end;
    do
        *--start = (char)('0' + count % 10);
    while (count /= 10);
    put_key(json, key);
    yajl_gen_number(json->generator, start, (size_t)(end - start));
}

/* yajl_gen_double would use the host's locale, which may have a decimal comma. */
void swvi_json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
    if (ns % 1000000 == 0) {
        swvi_json_count(json, key, ns / 1000000);
        return;
    }
    char text[32];
    int length = sprintf(text, "%" PRIu64 ".%06" PRIu64, ns / 1000000, ns % 1000000);
    while (text[length - 1] == '0')
        length--;
    put_key(json, key);
    yajl_gen_number(json->generator, text, (size_t)length);
}

void swvi_json_bool(struct json *json, const char *key, bool value)
{
    put_key(json, key);
    yajl_gen_bool(json->generator, value);
}

void swvi_json_null(struct json *json, const char *key)
{
    put_key(json, key);
    yajl_gen_null(json->generator);
}

void swvi_json_object(struct json *json, const char *key)
{
    put_key(json, key);
    yajl_gen_map_open(json->generator);
}

void swvi_json_array(struct json *json, const char *key)
{
    put_key(json, key);
    yajl_gen_array_open(json->generator);
}
