/* Attaching the VMs that the program begins with. For later ones, see loads.h. */
#ifndef SWV_RUNTIME_AGENT_VMS_H
#define SWV_RUNTIME_AGENT_VMS_H

#include "runtime/agent/protocol.h"

/* Under `record` and `doctor`: lists what became of each VM, for the hello. */
void swvi_agent_attach_vms(struct swvi_first_vms *vms);

/* Under `catch`, where no summary will come: says on stderr which VMs were refused. */
void swvi_agent_attach_vms_for_reports(void);

#endif
