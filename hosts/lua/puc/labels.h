/* The labels callback of PUC Lua. hosts/lua/labels.h says where they are kept. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_LABELS_H
#define SWV_HOSTS_LUA_PUC_LABELS_H

#include "hosts/lua/puc/objects.h"

void swvi_puc_report_labels(const struct reader *reader);

#endif
