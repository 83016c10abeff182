/*
 * Naming a function from the text of its script, for VMs whose frames carry only a hint of a name.
 * There is one rule: a definition gives its name only to a frame whose evidence it accounts for. So
 * it does not matter where a text was found. Evidence cannot show a mere change of name, so a text
 * that may have replaced another unseen needs the caller's name to agree.
 */
#ifndef SWV_SYMBOLS_SCRIPT_NAMES_H
#define SWV_SYMBOLS_SCRIPT_NAMES_H

#include "symbols/process.h"

/* Gives `out`, whose source is set, the name on which all definitions that fit the frame agree. */
void swvi_name_from_script(struct swvi_process *process, const swv_frame *frame,
                           swv_source_frame *out);

/*
 * Moves the texts that have been of use since the last call into the resolver's pool, which is new,
 * and forgets the rest.
 */
void swvi_scripts_renew(struct swvi_process *process);

/* Frees what has been learnt of the process's scripts. */
void swvi_scripts_free(struct swvi_process *process);

#endif
