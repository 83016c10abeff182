#include "profile/export/json.h"

#include <errno.h>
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

/*
 * Writes value / 10^decimals. yajl's own numbers go through sprintf, which would be most of the
 * time of a large export, and which uses the host's locale, where there may be a decimal comma.
 */
static void put_decimal(struct json *json, const char *key, uint64_t value, int decimals)
{
    for (; decimals && value % 10 == 0; decimals--)
        value /= 10;
    char digits[32], *end = digits + sizeof digits, *start = end;
    do {
        *--start = (char)('0' + value % 10);
        value /= 10;
        if (--decimals == 0)
            *--start = '.';
    } while (value || decimals >= 0);
    put_key(json, key);
    yajl_gen_number(json->generator, start, (size_t)(end - start));
}

void swvi_json_count(struct json *json, const char *key, uint64_t count)
{
    put_decimal(json, key, count, 0);
}

void swvi_json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
    put_decimal(json, key, ns, 6);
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
