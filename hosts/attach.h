/* Attaching the VMs that this process has loaded. None of it is signal-safe. */
#ifndef SWV_HOSTS_ATTACH_H
#define SWV_HOSTS_ATTACH_H

#include <stackweave/hosts.h>

#include "hosts/calibration.h"

typedef void swvi_finding_fn(const struct swvi_finding *finding, void *user);

/* Which hosts to try, and whom to tell what became of each VM. */
struct swvi_attachment {
    swvi_host_filter *wanted;
    swvi_finding_fn *report;
    void *user;
};

/* Attaches the VMs in one runnable binary. */
void swvi_attach_binary(const struct swvi_binary *binary, const struct swvi_attachment *how);

/* Attaches those in the executable and in every shared object. */
void swvi_attach_loaded(const struct swvi_attachment *how);

/* The same for every host, and for the adapters that are no VMs and so are not reported. */
void swvi_attach_all(swvi_finding_fn *report, void *user);

/* Findings, added up for a public call. Zero it to begin. */
struct swvi_tally {
    swv_host_status status;
    int attached, first_error;
};

/* An swvi_finding_fn whose user is a tally. */
void swvi_tally_add(const struct swvi_finding *finding, void *user);

/* The call's result. `absent` becomes the reason if nothing was found at all. */
int swvi_tally_result(struct swvi_tally *tally, const char *absent);

#endif
