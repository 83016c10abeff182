/* Suiting a report to where it is printed. */
#ifndef SWV_CLI_LAYOUT_H
#define SWV_CLI_LAYOUT_H

#include "profile/report/report.h"

/* Sets the stream, the colour and the width. With `full_names`, rows may be of any width. */
void swvi_report_to(struct report_options *options, FILE *stream, bool full_names);

#endif
