/*
 * The one cursor through which unwind data is read. A read past the end gives zero and sets
 * `failed`, which stays set, so a parser checks once when it is done.
 */
#ifndef SWV_CFI_BYTES_H
#define SWV_CFI_BYTES_H

#include <string.h>

#include "base/util.h"

struct bytes {
    const uint8_t *data;
    size_t at, end;
    bool failed;
};

static inline bool bytes_left(const struct bytes *bytes)
{
    return !bytes->failed && bytes->at < bytes->end;
}

static inline bool bytes_skip(struct bytes *bytes, uint64_t count)
{
    if (bytes->at > bytes->end || count > bytes->end - bytes->at)
        bytes->failed = true;
    else
        bytes->at += count;
    return !bytes->failed;
}

/* size is 1, 2, 4 or 8. Both architectures are little-endian. */
static ALWAYS_INLINE uint64_t bytes_unsigned(struct bytes *bytes, size_t size)
{
    uint64_t value = 0;
    if (bytes_skip(bytes, size))
        memcpy(&value, bytes->data + bytes->at - size, size);
    return value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return bits >= 64 ? (int64_t)value : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static ALWAYS_INLINE int64_t bytes_signed(struct bytes *bytes, size_t size)
{
    return sign_extend(bytes_unsigned(bytes, size), 8 * (unsigned)size);
}

static inline uint8_t bytes_u8(struct bytes *bytes)
{
    return (uint8_t)bytes_unsigned(bytes, 1);
}

static inline uint64_t bytes_leb(struct bytes *bytes, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = bytes_u8(bytes);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed ? (uint64_t)sign_extend(value, shift + 7) : value;
    }
    bytes->failed = true;
    return 0;
}

static inline uint64_t bytes_uleb(struct bytes *bytes)
{
    return bytes_leb(bytes, false);
}

static inline int64_t bytes_sleb(struct bytes *bytes)
{
    return (int64_t)bytes_leb(bytes, true);
}

/* DW_EH_PE_*: the low four bits are a pointer's format, the next three what it is relative to. */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT = 0x0f,
    POINTER_PC_RELATIVE = 0x10,
    POINTER_DATA_RELATIVE = 0x30,
    POINTER_OMITTED = 0xff
};

static inline uint64_t bytes_formatted(struct bytes *bytes, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT) {
    case POINTER_S32:
        return (uint64_t)bytes_signed(bytes, 4);
    case POINTER_U32:
        return bytes_unsigned(bytes, 4);
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return bytes_unsigned(bytes, 8);
    case POINTER_U16:
        return bytes_unsigned(bytes, 2);
    case POINTER_S16:
        return (uint64_t)bytes_signed(bytes, 2);
    case POINTER_ULEB:
        return bytes_uleb(bytes);
    case POINTER_SLEB:
        return (uint64_t)bytes_sleb(bytes);
    default:
        bytes->failed = true;
        return 0;
    }
}

/* A code address. origin is where data[0] stood when the pointer was written. */
static inline uintptr_t bytes_pointer(struct bytes *bytes, uint8_t encoding, uintptr_t origin)
{
    uintptr_t base = 0;
    if ((encoding & ~POINTER_FORMAT) == POINTER_PC_RELATIVE)
        base = origin + bytes->at;
    else if (encoding & ~POINTER_FORMAT)
        bytes->failed = true;
    return base + bytes_formatted(bytes, encoding);
}

#endif
