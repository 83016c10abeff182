/* A calibration on its way from the process that made it to the one that runs the VM. Signal-safe.
 */
#ifndef SWV_HOSTS_PARCEL_H
#define SWV_HOSTS_PARCEL_H

#include "hosts/calibration.h"

/* A struct swvi_calibration follows. */
struct swvi_parcel {
    uint64_t size; /* of what follows; a multiple of 8 */
    uint64_t bias; /* of the VM's module in the process that receives it */
};

/* The parcel at *offset among several, moving past it; NULL unless all of it is there. */
static inline const struct swvi_parcel *swvi_parcel_next(const char *bytes, size_t size,
                                                         size_t *offset)
{
    const struct swvi_parcel *parcel = (const void *)(bytes + *offset);
    if (size - *offset < sizeof *parcel || parcel->size > size - *offset - sizeof *parcel ||
        parcel->size % 8)
        return NULL;
    *offset += sizeof *parcel + parcel->size;
    return parcel;
}

/* As swvi_adopt. */
static inline int swvi_parcel_adopt(const struct swvi_parcel *parcel)
{
    return swvi_adopt((const void *)(parcel + 1), parcel->size, parcel->bias);
}

#endif
