/* The small reads that this thread is about to copy from locked pages, in order. Each copy would
 * wait for its address to be translated and then for its bytes, so both are started early. Only
 * speed depends on the copies following as expected. */
#pragma once
#include "base/str.h"

void expected_add(struct str bytes);
/* Call it before each copy. Returns the bytes of the one after it, if any. */
struct str expected_advance(void);
