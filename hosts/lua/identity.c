#include "hosts/lua/identity.h"

void swvi_identity_add_chunk(struct swvi_digest *digest, struct swvi_digests *known,
                             const swv_vm_frame *frame, uintptr_t name, size_t length)
{
    if (frame->flags & SWV_FRAME_SOURCE_FILE && frame->source_length <= SWV_MAX_SOURCE)
        return;
    if (!known->chunk.digest || known->chunk.object != name) {
        struct swvi_digest text = {.walk = digest->walk, .read = digest->read};
        swvi_digest_memory(&text, name, length);
        known->chunk = (struct swvi_known_digest){name, swvi_digest_result(&text)};
    }
    digest->failed |= !known->chunk.digest;
    swvi_digest_number(digest, known->chunk.digest);
}
