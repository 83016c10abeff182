/* The parts of the flame graph's page, for those that put other data in it than one profile. */
#ifndef SWV_PROFILE_EXPORT_HTML_H
#define SWV_PROFILE_EXPORT_HTML_H

#include "profile/export/json.h"
#include "profile/view.h"

/*
 * Writes the page up to its data, and begins that object with what the profile measures. Returns
 * NULL if *error is set, or comes to be. Errors are otherwise handled as in json.h.
 */
struct json *swvi_page_begin(struct sink *sink, const swv_profile *profile, int *error);

/* Writes a tree's "places" and "nodes". */
void swvi_page_shape(struct view *view, struct json *json);

/* Ends the data and the page, and frees `json`, which may be NULL. */
void swvi_page_end(struct json *json);

#endif
