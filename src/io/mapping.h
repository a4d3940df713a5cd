/* A read-only view of a file's pages in the page cache. Offsets are the file's. */
#pragma once
#include "base/str.h"

#define MAPPING_ASK_MAX (UINT64_C(4) << 20)

struct mapping;

/* `length` may be more than the file has yet. NULL on failure. */
struct mapping *mapping_open(int fd, size_t length);
void mapping_close(struct mapping *mapping, size_t length);
/* Not to be read: see mapping_copy. */
char *mapping_address(struct mapping *mapping, uint64_t offset);

/* Whether the page cache holds all of these bytes, at most MAPPING_ASK_MAX. Never waits. */
bool mapping_resident(struct mapping *mapping, uint64_t offset, size_t length);

/* Keeps whole pages in memory, reading any that are not. False if the process may lock no more. */
bool mapping_lock(struct mapping *mapping, uint64_t offset, size_t length);
void mapping_unlock(struct mapping *mapping, uint64_t offset, size_t length);
/* For locked pages, since any other may wait for a disk. False if the file has been cut short.
 * `next`, which is to be copied after these, is preloaded meanwhile. */
bool mapping_copy(struct mapping *mapping, uint64_t offset, size_t length, void *into,
                  struct str next);
