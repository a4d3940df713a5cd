#include "store/expected.h"

#include "base/macros.h"
#include "base/preload.h"

static _Thread_local struct str reads[32];
static _Thread_local size_t count, copied;

void expected_add(struct str bytes) {
    if (copied > 0 || count == COUNT_OF(reads))
        count = copied = 0;
    reads[count++] = bytes;
}

struct str expected_advance(void) {
    /* A translation holds up the processor, but several together take little longer than one. */
    for (size_t i = 0; copied == 0 && i < count; i++)
        preload(reads[i].p, 1);
    return ++copied < count ? reads[copied] : STR_NONE;
}
