/* Goes before llhttp's own source. llhttp moves through a header by the count that each comparison
 * of sixteen bytes returns, so every one waits for the last. As a branch, the usual count is
 * guessed instead, which matters for long tokens. */
#pragma once
#ifdef __SSE4_2__
#include <x86intrin.h>

static inline int usually_sixteen(int count) {
    if (__builtin_expect(count == 16, 1))
        __asm__ volatile("movl $16, %0" : "=r"(count)); /* or the compiler removes the branch */
    return count;
}

#undef _mm_cmpestri
#define _mm_cmpestri(a, a_length, b, b_length, mode) \
    usually_sixteen(                                 \
        __builtin_ia32_pcmpestri128((__v16qi)(a), a_length, (__v16qi)(b), b_length, mode))
#endif
