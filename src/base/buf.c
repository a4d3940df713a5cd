#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

void buf_grow(struct buf *buf, size_t extra) {
    size_t capacity = MAX(MAX(buf->n + extra, buf->capacity * 2), 128);
    char *grown = xreallocarray(buf->on_heap ? buf->p : NULL, capacity, 1);
    if (!buf->on_heap && buf->p)
        memcpy(grown, buf->p, buf->n);
    buf->p = grown;
    buf->capacity = capacity;
    buf->on_heap = true;
}

void buf_add_u64(struct buf *buf, uint64_t value) {
#define PAIRS_OF(tens) \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
    static const char PAIRS[] = PAIRS_OF("0") PAIRS_OF("1") PAIRS_OF("2") PAIRS_OF("3")
        PAIRS_OF("4") PAIRS_OF("5") PAIRS_OF("6") PAIRS_OF("7") PAIRS_OF("8") PAIRS_OF("9");
    size_t length = 1;
    for (uint64_t power = 1, tenth = value / 10; power <= tenth; power *= 10)
        length++;
    char *digits = buf_extend(buf, length);
    for (; length >= 2; length -= 2, value /= 100)
        memcpy(digits + length - 2, &PAIRS[value % 100 * 2], 2);
    if (length)
        *digits = (char)('0' + value);
}

void buf_printf(struct buf *buf, const char *format, ...) {
    for (size_t room = 1;;) {
        char *end = buf_reserve(buf, room);
        va_list args;
        va_start(args, format);
        int length = vsnprintf(end, buf->capacity - buf->n, format, args);
        va_end(args);
        room = (size_t)MAX(length, 0) + 1;
        if (room <= buf->capacity - buf->n) {
            buf->n += room - 1;
            return;
        }
    }
}

const char *buf_cstr(struct buf *buf) {
    *buf_reserve(buf, 1) = '\0';
    return buf->p;
}

void buf_drop(struct buf *buf, size_t count) {
    buf->n -= count;
    if (buf->n && count)
        memmove(buf->p, buf->p + count, buf->n);
}

void buf_free(struct buf *buf) {
    if (buf->on_heap)
        free(buf->p);
    *buf = (struct buf){0};
}
