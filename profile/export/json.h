/*
 * Writes JSON to a sink a value at a time, so that memory does not grow with the output. Jansson
 * encodes every string. It can only write an array or object that it holds whole, so the brackets
 * and commas are written here.
 */
#ifndef SWV_PROFILE_EXPORT_JSON_H
#define SWV_PROFILE_EXPORT_JSON_H

#include "profile/export/formats.h"

struct json {
    struct sink *sink;
    int *error;
    bool in_html;     /* spells "<" as an escape, so that no text can end the script element */
    bool needs_comma; /* the open array or object has a value already */
    size_t used;
    char buffer[16384];
    /*
     * Recent texts in which Jansson found nothing to escape, by hash. Most texts are keys and paths
     * that recur, and each call of Jansson allocates three times.
     */
    char unescaped[512][128];
};

/*
 * Returns NULL, and sets *error, if there is no memory. A string that cannot be encoded later sets
 * *error too: to -ENOMEM, or to -EILSEQ if the string is not valid UTF-8.
 */
struct json *swvi_json_open(struct sink *sink, bool in_html, int *error);

/* Writes what is buffered. json may be NULL. */
void swvi_json_close(struct json *json);

/* Each writes one value, or begins one. key is NULL unless the value is a member of an object. */
void swvi_json_text(struct json *json, const char *key, const char *text);
void swvi_json_count(struct json *json, const char *key, uint64_t count);
void swvi_json_integer(struct json *json, const char *key, int64_t integer);
void swvi_json_milliseconds(struct json *json, const char *key, uint64_t ns);
void swvi_json_bool(struct json *json, const char *key, bool value);
void swvi_json_null(struct json *json, const char *key);
void swvi_json_object(struct json *json, const char *key);
void swvi_json_array(struct json *json, const char *key);

void swvi_json_end_object(struct json *json);
void swvi_json_end_array(struct json *json);

#endif
