/* Starts bringing memory into the processor's cache. Nothing is read, so it may have been freed or
 * unmapped. */
#pragma once
#include <stddef.h>

enum { CACHE_LINE_BYTES = 64 };

static inline void preload(const void *memory, size_t length) {
    for (size_t at = 0; at < length; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)memory + at);
    if (length)
        __builtin_prefetch((const char *)memory + length - 1);
}

/* For bytes that should not push others out of the cache once they have been read. */
static inline void preload_for_one_use(const void *memory, size_t length) {
    for (size_t at = 0; at < length; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)memory + at, 0, 0);
}
