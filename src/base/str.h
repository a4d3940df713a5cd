/* A borrowed run of bytes, not NUL-terminated. `p` is NULL for "absent", which is also empty. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/bytes.h"

struct str {
    const char *p;
    size_t n;
};

#define STR_INIT(literal) \
    { "" literal, sizeof(literal) - 1 }
#define STR(literal) ((struct str)STR_INIT(literal))
#define STR_NONE ((struct str){NULL, 0})
/* The arguments of "%.*s". */
#define STR_ARG(s) (int)(s).n, (s).p ? (s).p : ""

static inline struct str str_from(const char *text) {
    return (struct str){text, text ? strlen(text) : 0};
}

static ALWAYS_INLINE bool str_eq(struct str a, struct str b) {
    return a.n == b.n && bytes_equal(a.p, b.p, b.n);
}

static inline bool str_ieq(struct str a, struct str b) {
    return a.n == b.n && (a.n == 0 || strncasecmp(a.p, b.p, a.n) == 0);
}

/* The first `n` bytes, or all if there are fewer. */
static ALWAYS_INLINE struct str str_take(struct str s, size_t n) {
    return (struct str){s.p, n < s.n ? n : s.n};
}

/* What follows the first `n` bytes. */
static ALWAYS_INLINE struct str str_skip(struct str s, size_t n) {
    n = n < s.n ? n : s.n;
    return n ? (struct str){s.p + n, s.n - n} : s;
}

static ALWAYS_INLINE bool str_starts(struct str s, struct str prefix) {
    return s.n >= prefix.n && bytes_equal(s.p, prefix.p, prefix.n);
}

static inline bool str_istarts(struct str s, struct str prefix) {
    return str_ieq(str_take(s, prefix.n), prefix);
}

static ALWAYS_INLINE bool str_ends(struct str s, struct str suffix) {
    return s.n >= suffix.n && str_eq(str_skip(s, s.n - suffix.n), suffix);
}

/* Removes `prefix` from `s` if it is there. */
static ALWAYS_INLINE bool str_consume(struct str *s, struct str prefix) {
    if (!str_starts(*s, prefix))
        return false;
    *s = str_skip(*s, prefix.n);
    return true;
}

static ALWAYS_INLINE bool str_consume_end(struct str *s, struct str suffix) {
    if (!str_ends(*s, suffix))
        return false;
    s->n -= suffix.n;
    return true;
}

/* Some editors start a UTF-8 file with a byte order mark. */
static inline struct str str_without_bom(struct str text) {
    str_consume(&text, STR("\xEF\xBB\xBF"));
    return text;
}

/* Returns what precedes the first `separator` and leaves what follows it in `rest`. With no
 * separator it returns everything and makes `rest` absent, so: while (rest.p) str_cut(...). */
static inline struct str str_cut(struct str *rest, char separator) {
    struct str all = *rest;
    const char *at = all.n ? memchr(all.p, separator, all.n) : NULL;
    if (!at) {
        *rest = STR_NONE;
        return all;
    }
    size_t n = (size_t)(at - all.p);
    *rest = (struct str){at + 1, all.n - n - 1};
    return (struct str){all.p, n};
}

bool str_contains(struct str s, struct str part);
/* What follows the last `separator`, or all of `s`. */
struct str str_after_last(struct str s, char separator);
/* Drops spaces, tabs, CRs and LFs at both ends. */
struct str str_trim(struct str s);
/* Whether it holds a line break or any other ASCII control character. */
bool str_has_control(struct str s);
int str_compare(struct str a, struct str b);
/* Decimal digits only. False when empty or too large. */
bool str_to_u64(struct str s, uint64_t *value);
/* A NUL-terminated copy that the caller frees. */
char *str_dup(struct str s);
/* Seeded anew in each process, so never store the result. */
uint64_t str_hash(struct str s);
void ascii_lower(char *text, size_t length);
