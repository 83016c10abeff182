#include "profile/export/json.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static void flush(struct json *json)
{
    swvi_sink_write(json->sink, json->buffer, json->used);
    json->used = 0;
}

static void put_byte(struct json *json, char byte)
{
    if (json->used == sizeof json->buffer)
        flush(json);
    json->buffer[json->used++] = byte;
}

static inline void put_bytes(struct json *json, const char *bytes, size_t size)
{
    if (size > sizeof json->buffer - json->used) {
        flush(json);
        swvi_sink_write(json->sink, bytes, size);
        return;
    }
    memcpy(json->buffer + json->used, bytes, size);
    json->used += size;
}

static void put_word(struct json *json, const char *word)
{
    put_bytes(json, word, strlen(word));
}

/* Writes all or part of an encoded string. Jansson has no option to escape "<". */
static void put_encoded(struct json *json, const char *bytes, size_t size)
{
    const char *end = bytes + size, *bracket;
    while (json->in_html && (bracket = memchr(bytes, '<', (size_t)(end - bytes)))) {
        put_bytes(json, bytes, (size_t)(bracket - bytes));
        put_word(json, "\\u003c");
        bytes = bracket + 1;
    }
    put_bytes(json, bytes, (size_t)(end - bytes));
}

struct encoding {
    struct json *json;
    size_t size; /* of Jansson's output so far */
};

static int take_piece(const char *bytes, size_t size, void *context)
{
    struct encoding *encoding = context;
    encoding->size += size;
    put_encoded(encoding->json, bytes, size);
    return 0;
}

/* Has Jansson write a string. Returns whether Jansson only put quotes around the text. */
static bool encode(struct json *json, const char *text, size_t length)
{
    struct encoding encoding = {json, 0};
    errno = 0; /* Jansson does not say why it failed, but malloc does */
    json_t *string = json_stringn_nocheck(text, length); /* the dump checks the UTF-8 */
    bool done = string && json_dump_callback(string, take_piece, &encoding, JSON_ENCODE_ANY) == 0;
    if (!done && !*json->error)
        *json->error = errno == ENOMEM ? -ENOMEM : -EILSEQ;
    json_decref(string);
    return done && encoding.size == length + 2;
}

static void put_string(struct json *json, const char *text)
{
    size_t length = strlen(text);
    char *known = json->unescaped[swvi_hash_bytes(0, text, length) % ARRAY_LENGTH(json->unescaped)];
    if (strcmp(known, text) == 0) {
        put_byte(json, '"');
        put_encoded(json, text, length);
        put_byte(json, '"');
    } else if (encode(json, text, length) && length < sizeof *json->unescaped) {
        memcpy(known, text, length + 1);
    }
}

struct json *swvi_json_open(struct sink *sink, bool in_html, int *error)
{
    struct json *json = calloc(1, sizeof *json);
    if (!json) {
        *error = -ENOMEM;
        return NULL;
    }
    json->sink = sink;
    json->error = error;
    json->in_html = in_html;
    return json;
}

void swvi_json_close(struct json *json)
{
    if (!json)
        return;
    flush(json);
    free(json);
}

static inline void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        put_byte(json, ',');
    json->needs_comma = true;
    if (key) {
        put_string(json, key);
        put_byte(json, ':');
    }
}

void swvi_json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    put_string(json, text);
}

/*
 * Writes value / 10^decimals. Jansson's numbers go through malloc and snprintf, which would be most
 * of the time of a large export, and its fractions are doubles, which would round large times.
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
    begin_value(json, key);
    put_bytes(json, start, (size_t)(end - start));
}

void swvi_json_count(struct json *json, const char *key, uint64_t count)
{
    put_decimal(json, key, count, 0);
}

void swvi_json_integer(struct json *json, const char *key, int64_t integer)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)integer);
    begin_value(json, key);
    put_word(json, digits);
}

void swvi_json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
    put_decimal(json, key, ns, 6);
}

void swvi_json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    put_word(json, value ? "true" : "false");
}

void swvi_json_null(struct json *json, const char *key)
{
    begin_value(json, key);
    put_word(json, "null");
}

static void begin_container(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    put_byte(json, bracket);
    json->needs_comma = false;
}

static void end_container(struct json *json, char bracket)
{
    put_byte(json, bracket);
    json->needs_comma = true;
}

void swvi_json_object(struct json *json, const char *key)
{
    begin_container(json, key, '{');
}

void swvi_json_array(struct json *json, const char *key)
{
    begin_container(json, key, '[');
}

void swvi_json_end_object(struct json *json)
{
    end_container(json, '}');
}

void swvi_json_end_array(struct json *json)
{
    end_container(json, ']');
}
