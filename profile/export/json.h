/* Short forms of yajl's calls, writing to a sink. */
#ifndef SWV_PROFILE_EXPORT_JSON_H
#define SWV_PROFILE_EXPORT_JSON_H

#include "profile/export/formats.h"

#include <yajl/yajl_gen.h>

struct json {
    yajl_gen generator;
    struct sink *sink;
    bool in_html; /* spells "<" as an escape, so that no text can end the script element */
    size_t used;
    char buffer[16384];
};

/* NULL after setting *error. */
struct json *swvi_json_open(struct sink *sink, bool in_html, int *error);

/* Writes what is buffered. json may be NULL. */
void swvi_json_close(struct json *json);

/* key is NULL inside an array. Texts must be valid UTF-8. */
void swvi_json_text(struct json *json, const char *key, const char *text);
void swvi_json_count(struct json *json, const char *key, uint64_t count);
void swvi_json_milliseconds(struct json *json, const char *key, uint64_t ns);
void swvi_json_bool(struct json *json, const char *key, bool value);
void swvi_json_null(struct json *json, const char *key);
void swvi_json_object(struct json *json, const char *key);
void swvi_json_array(struct json *json, const char *key);

static inline void json_end_object(struct json *json)
{
    yajl_gen_map_close(json->generator);
}

static inline void json_end_array(struct json *json)
{
    yajl_gen_array_close(json->generator);
}

#endif
