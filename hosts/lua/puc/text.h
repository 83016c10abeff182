/* Names a function of a chunk loaded from a string, by the line that defines it. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_TEXT_H
#define SWV_HOSTS_LUA_PUC_TEXT_H

#include "hosts/lua/puc/objects.h"

/* If the line gives no name, leaves the name empty and returns false. */
bool swvi_puc_name_in_text(const struct reader *reader, struct string text, int line,
                           struct swvi_name *name);

#endif
