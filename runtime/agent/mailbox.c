#include "runtime/agent/mailbox.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arch.h"

/* Far above any real calibration. It keeps a damaged size from using up the address space. */
#define MAX_PARCEL_BYTES (256U << 20)

/* How many of `length` bytes from this count on lie before the buffer wraps around. */
static size_t before_wrap(uint32_t count, size_t length)
{
    size_t rest = RING_MAILBOX_BYTES - count % RING_MAILBOX_BYTES;
    return length < rest ? length : rest;
}

/* Returns how many of the bytes there was room for. The program may have damaged the counts. */
static size_t put(struct swvi_mailbox *mailbox, const void *bytes, size_t length)
{
    uint32_t sent = atomic_load_explicit(&mailbox->sent, memory_order_relaxed);
    uint32_t used = sent - atomic_load_explicit(&mailbox->taken, memory_order_acquire);
    size_t room = used <= RING_MAILBOX_BYTES ? RING_MAILBOX_BYTES - used : 0;
    length = length < room ? length : room;
    size_t first = before_wrap(sent, length);
    memcpy(mailbox->bytes + sent % RING_MAILBOX_BYTES, bytes, first);
    memcpy(mailbox->bytes, (const char *)bytes + first, length - first);
    atomic_store_explicit(&mailbox->sent, sent + (uint32_t)length, memory_order_release);
    return length;
}

int swvi_outbox_poll(struct swvi_outbox *outbox, struct swvi_mailbox *mailbox)
{
    const struct swvi_parcel header = {swvi_calibration_size(outbox->calibration), outbox->bias};
    if (header.size > MAX_PARCEL_BYTES)
        return -ENOMEM;
    if (!outbox->done)
        mailbox->answer = MAILBOX_NO_ANSWER;
    if (outbox->done < sizeof header)
        outbox->done +=
            put(mailbox, (const char *)&header + outbox->done, sizeof header - outbox->done);
    if (outbox->done >= sizeof header) {
        size_t at = outbox->done - sizeof header;
        outbox->done += put(mailbox, (const char *)outbox->calibration + at, header.size - at);
    }
    int answer = mailbox->answer;
    return answer > 0 ? MAILBOX_NO_ANSWER : answer;
}

static size_t waiting(const struct swvi_inbox *inbox, const struct swvi_mailbox *mailbox)
{
    uint32_t count = atomic_load_explicit(&mailbox->sent, memory_order_acquire) - inbox->taken;
    return count <= RING_MAILBOX_BYTES ? count : 0;
}

static void peek(const struct swvi_inbox *inbox, const struct swvi_mailbox *mailbox, void *to,
                 size_t length)
{
    size_t first = before_wrap(inbox->taken, length);
    memcpy(to, mailbox->bytes + inbox->taken % RING_MAILBOX_BYTES, first);
    memcpy((char *)to + first, mailbox->bytes, length - first);
}

/* If this fails, the header stays in the mailbox for a later try. */
static bool make_room(struct swvi_inbox *inbox, const struct swvi_mailbox *mailbox)
{
    struct swvi_parcel header;
    if (waiting(inbox, mailbox) < sizeof header)
        return false;
    peek(inbox, mailbox, &header, sizeof header);
    if (header.size > MAX_PARCEL_BYTES)
        return false;
    inbox->size = sizeof header + header.size;
    long memory = swvi_syscall(SYS_mmap, 0, (long)inbox->size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    inbox->parcel = memory < 0 ? NULL : (struct swvi_parcel *)memory;
    inbox->done = 0;
    return inbox->parcel != NULL;
}

static void collect(struct swvi_inbox *inbox, struct swvi_mailbox *mailbox)
{
    if (!inbox->parcel && !make_room(inbox, mailbox))
        return;
    size_t length = waiting(inbox, mailbox), lacking = inbox->size - inbox->done;
    length = length < lacking ? length : lacking;
    peek(inbox, mailbox, (char *)inbox->parcel + inbox->done, length);
    inbox->done += length;
    inbox->taken += (uint32_t)length;
    atomic_store_explicit(&mailbox->taken, inbox->taken, memory_order_release);
    if (inbox->done < inbox->size)
        return;
    inbox->parcel->size = inbox->size - sizeof *inbox->parcel; /* what was really mapped */
    int result = swvi_parcel_adopt(inbox->parcel);
    if (result == -EAGAIN)
        return;
    swvi_syscall(SYS_munmap, (long)inbox->parcel, (long)inbox->size, 0, 0, 0, 0);
    inbox->parcel = NULL;
    mailbox->answer = result;
}

void swvi_inbox_poll(struct swvi_inbox *inbox, struct swvi_mailbox *mailbox)
{
    /* Nearly always there is nothing, and then no thread writes to memory that the others read. */
    if (atomic_load_explicit(&mailbox->answer, memory_order_relaxed) != MAILBOX_NO_ANSWER ||
        atomic_exchange(&inbox->busy, true))
        return;
    collect(inbox, mailbox);
    inbox->busy = false;
}
