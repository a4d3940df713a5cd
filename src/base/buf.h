/* A growing byte buffer. All zeros is a valid empty one. It may start in the caller's memory and
 * moves to the heap only when it outgrows that, so always call buf_free. */
#pragma once
#include "base/macros.h"
#include "base/str.h"

struct buf {
    char *p;
    size_t n;
    size_t capacity;
    bool on_heap;
};

#define BUF_OVER(array) ((struct buf){.p = (array), .capacity = sizeof(array)})
#define BUF_ON_STACK(name, size) \
    char name##_storage[size];   \
    struct buf name = BUF_OVER(name##_storage)

RARELY_CALLED void buf_grow(struct buf *buf, size_t extra);

/* Room for `extra` more bytes. The caller adds what it wrote to `n`. */
static ALWAYS_INLINE char *buf_reserve(struct buf *buf, size_t extra) {
    if (!buf->p || buf->capacity - buf->n < extra)
        buf_grow(buf, extra);
    return buf->p + buf->n;
}

/* The length changes first, since after a store of bytes the compiler must load it again. */
static ALWAYS_INLINE char *buf_extend(struct buf *buf, size_t extra) {
    char *end = buf_reserve(buf, extra);
    buf->n += extra;
    return end;
}

static ALWAYS_INLINE void buf_add(struct buf *buf, struct str s) {
    if (s.n)
        bytes_copy(buf_extend(buf, s.n), s.p, s.n);
}

static ALWAYS_INLINE void buf_add_char(struct buf *buf, char c) {
    *buf_extend(buf, 1) = c;
}

static inline struct str buf_str(const struct buf *buf) {
    return (struct str){buf->p ? buf->p : "", buf->n};
}

void buf_add_u64(struct buf *buf, uint64_t value);
PRINTF_LIKE(2) void buf_printf(struct buf *buf, const char *format, ...);
/* The contents with a NUL after them, valid until the next change. */
const char *buf_cstr(struct buf *buf);
/* Removes the first `count` bytes. */
void buf_drop(struct buf *buf, size_t count);
/* Leaves a valid empty buffer. */
void buf_free(struct buf *buf);
