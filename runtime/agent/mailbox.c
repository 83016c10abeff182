#include "runtime/agent/mailbox.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "base/clock.h"
#include "base/notes.h"
#include "base/util.h"

/* Far above any real calibration. It keeps a damaged size from using up the address space. */
#define MAX_PARCEL_BYTES (256U << 20)

/* Parcels whose answers the recorder has not heard. Each needs a place for its answer. */
#define MOST_UNDER_WAY RING_ANSWERS

/* A lack of memory or of places may last, and a try costs as much as several samples. */
#define POLLS_BETWEEN_TRIES 64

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

void swvi_outbox_send(struct swvi_outbox *outbox, struct swvi_mailbox *mailbox)
{
    if (!outbox->calibration)
        return;
    const struct swvi_parcel header = {swvi_calibration_size(outbox->calibration), outbox->bias};
    if (outbox->done < sizeof header)
        outbox->done +=
            put(mailbox, (const char *)&header + outbox->done, sizeof header - outbox->done);
    if (outbox->done >= sizeof header) {
        size_t at = outbox->done - sizeof header;
        outbox->done += put(mailbox, (const char *)outbox->calibration + at, header.size - at);
    }
    if (outbox->done == sizeof header + header.size)
        outbox->calibration = NULL;
}

int swvi_outbox_post(struct swvi_outbox *outbox, struct swvi_mailbox *mailbox,
                     const struct swvi_calibration *calibration, uintptr_t bias, uint32_t *ticket)
{
    if (swvi_calibration_size(calibration) > MAX_PARCEL_BYTES)
        return -ENOMEM;
    if (outbox->calibration || outbox->posted - outbox->heard == MOST_UNDER_WAY)
        return -EAGAIN;
    outbox->calibration = calibration;
    outbox->bias = bias;
    outbox->done = 0;
    *ticket = outbox->posted++;
    swvi_outbox_send(outbox, mailbox);
    return 0;
}

bool swvi_outbox_hear(struct swvi_outbox *outbox, const struct swvi_mailbox *mailbox,
                      uint32_t ticket, struct swvi_answer *answer)
{
    uint32_t answered = atomic_load_explicit(&mailbox->answered, memory_order_acquire);
    if (ticket != outbox->heard || answered == ticket)
        return false;
    *answer = mailbox->answers[outbox->heard++ % RING_ANSWERS];
    return true;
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

/* Returns whether a parcel is whole. */
static bool collect(struct swvi_inbox *inbox, struct swvi_mailbox *mailbox)
{
    if (!inbox->parcel && !make_room(inbox, mailbox))
        return false;
    size_t length = waiting(inbox, mailbox), lacking = inbox->size - inbox->done;
    length = length < lacking ? length : lacking;
    peek(inbox, mailbox, (char *)inbox->parcel + inbox->done, length);
    inbox->done += length;
    inbox->taken += (uint32_t)length;
    atomic_store_explicit(&mailbox->taken, inbox->taken, memory_order_release);
    if (inbox->done < inbox->size)
        return false;
    inbox->parcel->size = inbox->size - sizeof *inbox->parcel; /* what was really mapped */
    return true;
}

/* Returns false if its build has been kept already, or there is no room. */
static bool keep(struct swvi_inbox *inbox, const struct swvi_calibration *calibration)
{
    size_t count = inbox->kept_count;
    for (size_t i = 0; i < count; i++)
        if (inbox->kept[i]->sum == calibration->sum)
            return false;
    if (count == ARRAY_LENGTH(inbox->kept))
        return false;
    inbox->kept[count] = calibration;
    inbox->kept_count = count + 1;
    return true;
}

/* Returns false if the parcel must stay for another try. */
static bool adopt(struct swvi_inbox *inbox, struct swvi_mailbox *mailbox)
{
    int result = swvi_parcel_adopt(inbox->parcel);
    bool is_attached = result == 0 || result == -EEXIST;
    inbox->must_release = true;
    if (!is_attached && result != -EINVAL) {
        mailbox->hindrance = result;
        inbox->resting = result == -EAGAIN ? 0 : POLLS_BETWEEN_TRIES;
        return false;
    }
    mailbox->hindrance = 0;
    mailbox->answers[inbox->answered++ % RING_ANSWERS] =
        (struct swvi_answer){is_attached ? 0 : result, swvi_clock_ns(CLOCK_MONOTONIC)};
    atomic_store_explicit(&mailbox->answered, inbox->answered, memory_order_release);
    if (!is_attached || !keep(inbox, (const void *)(inbox->parcel + 1)))
        swvi_syscall(SYS_munmap, (long)inbox->parcel, (long)inbox->size, 0, 0, 0, 0);
    inbox->parcel = NULL;
    return true;
}

void swvi_inbox_poll(struct swvi_inbox *inbox, struct swvi_mailbox *mailbox)
{
    /* Nearly always there is nothing, and then no thread writes to memory that the others read. */
    bool has_mail = atomic_load_explicit(&mailbox->sent, memory_order_relaxed) != mailbox->taken;
    bool has_work = has_mail || inbox->has_parcel || inbox->must_release;
    if (!has_work || atomic_exchange(&inbox->busy, true))
        return;
    if (inbox->resting)
        inbox->resting--;
    for (int i = 0; i < MOST_UNDER_WAY && !inbox->resting; i++)
        if (!collect(inbox, mailbox) || !adopt(inbox, mailbox))
            break;
    if (atomic_exchange(&inbox->must_release, false) && !swvi_release_unloaded())
        inbox->must_release = true;
    inbox->has_parcel = inbox->parcel != NULL;
    inbox->busy = false;
}

static bool is_of(const struct swvi_calibration *calibration, const struct swvi_binary *binary)
{
    const struct swvi_fingerprint *fingerprint = &calibration->fingerprint;
    return swvi_segment_find(binary->dynamic.headers, binary->dynamic.header_count,
                             fingerprint->address, fingerprint->length) &&
           memcmp((const void *)(binary->module.bias + fingerprint->address), fingerprint->bytes,
                  fingerprint->length) == 0;
}

bool swvi_inbox_adopt_again(struct swvi_inbox *inbox, const struct swvi_binary *binary)
{
    bool is_attached = false;
    for (size_t i = 0; i < inbox->kept_count; i++) {
        const struct swvi_calibration *kept = inbox->kept[i];
        if (!is_of(kept, binary))
            continue;
        int result = swvi_adopt(kept, swvi_calibration_size(kept), binary->module.bias);
        inbox->must_release = true;
        if (result < 0 && result != -EEXIST)
            return false;
        is_attached = true;
    }
    return is_attached;
}

void swvi_inbox_restart(struct swvi_inbox *inbox)
{
    inbox->busy = false;
    inbox->taken = inbox->answered = inbox->resting = 0;
    inbox->parcel = NULL;
}
