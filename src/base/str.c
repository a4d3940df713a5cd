#include "base/str.h"

#include <sys/random.h>
#include <xxhash.h>

#include "base/alloc.h"

bool str_contains(struct str s, struct str part) {
    return part.n == 0 || (s.n > 0 && memmem(s.p, s.n, part.p, part.n));
}

struct str str_after_last(struct str s, char separator) {
    const char *at = s.n ? memrchr(s.p, separator, s.n) : NULL;
    return at ? str_skip(s, (size_t)(at - s.p) + 1) : s;
}

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct str str_trim(struct str s) {
    while (s.n && is_space(s.p[0]))
        s = str_skip(s, 1);
    while (s.n && is_space(s.p[s.n - 1]))
        s.n--;
    return s;
}

bool str_has_control(struct str s) {
    for (size_t i = 0; i < s.n; i++)
        if ((unsigned char)s.p[i] < ' ' || s.p[i] == 0x7f)
            return true;
    return false;
}

int str_compare(struct str a, struct str b) {
    if (a.n && b.n && a.p[0] != b.p[0])
        return (unsigned char)a.p[0] - (unsigned char)b.p[0];
    int order = a.n && b.n ? memcmp(a.p, b.p, MIN(a.n, b.n)) : 0;
    return order ? order : (a.n > b.n) - (a.n < b.n);
}

bool str_to_u64(struct str s, uint64_t *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < s.n; i++) {
        uint64_t digit = (uint64_t)(s.p[i] - '0');
        if (digit > 9 || (sum >= UINT64_MAX / 10 && sum > (UINT64_MAX - digit) / 10))
            return false;
        sum = sum * 10 + digit;
    }
    *value = sum;
    return s.n > 0;
}

char *str_dup(struct str s) {
    char *copy = xmalloc(s.n + 1);
    if (s.n)
        memcpy(copy, s.p, s.n);
    copy[s.n] = '\0';
    return copy;
}

static uint64_t hash_seed;

/* Clients choose the keys, so they must not be able to choose collisions. */
__attribute__((constructor)) static void seed_hash(void) {
    if (getrandom(&hash_seed, sizeof hash_seed, 0) < 0)
        abort();
}

uint64_t str_hash(struct str s) {
    return XXH3_64bits_withSeed(s.p, s.n, hash_seed);
}

typedef unsigned char eight_bytes __attribute__((vector_size(8), aligned(1), may_alias));

static void lower_eight(char *text) {
    eight_bytes *bytes = (eight_bytes *)text;
    *bytes += (eight_bytes)(*bytes - 'A' < 26) & ('a' - 'A');
}

void ascii_lower(char *text, size_t length) {
    if (length < sizeof(eight_bytes)) {
        for (size_t i = 0; i < length; i++)
            if (text[i] >= 'A' && text[i] <= 'Z')
                text[i] += 'a' - 'A';
        return;
    }
    size_t last = length - sizeof(eight_bytes);
    for (size_t at = 0; at < last; at += sizeof(eight_bytes))
        lower_eight(text + at);
    lower_eight(text + last);
}
