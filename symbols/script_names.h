/*
 * Naming a function from the text of its script, for VMs whose frames carry only a hint of a name.
 * The VM's host finds the definitions in the text; this decides whether the text can be trusted.
 */
#ifndef SWV_SYMBOLS_SCRIPT_NAMES_H
#define SWV_SYMBOLS_SCRIPT_NAMES_H

#include "symbols/process.h"

/*
 * Gives `out`, whose source is set, the name in the frame's definition, if the script is the text
 * that the VM held at taken_ns. A frame that disproves a text from which names may have been given
 * adds to process->scripts_disproved.
 */
void swvi_name_from_script(struct swvi_process *process, const swv_frame *frame, uint64_t taken_ns,
                           swv_source_frame *out);

#endif
