/* The input is a file's tail. If it maps columns, its bytes also choose reads for the policy. */
#include <assert.h>

#include "core/prefetch.h"

#define FILE_SIZE GiB
enum { FILES_TO_FORM_A_HABIT = 3 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void observe(struct prefetch *prefetch, struct span read) {
    struct span ahead[PREFETCH_MAX_SPANS];
    size_t count = prefetch_observe(prefetch, read, ahead);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        assert(ahead[i].start < ahead[i].end && ahead[i].end <= FILE_SIZE);
        bytes += span_length(ahead[i]);
    }
    assert(bytes <= PREFETCH_MAX_BYTES + PREFETCH_MAX_SPANS * BLOCK_BYTES);
}

static void read_file(struct habits *habits, struct column_map *map, const uint8_t *data,
                      size_t size) {
    struct prefetch *prefetch = prefetch_new(FILE_SIZE, (struct habit){habits, 0});
    prefetch_set_columns(prefetch, map);
    uint64_t end = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        uint64_t start = data[i] & 1 ? end : map->chunks[data[i] / 2 % map->count].start;
        end = data[i + 1] & 1 ? MIN(start + data[i + 1] * 1000, FILE_SIZE)
                              : map->chunks[data[i + 1] / 2 % map->count].end;
        observe(prefetch, (struct span){start, end});
    }
    prefetch_free(prefetch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str tail = {(const char *)data, size};
    uint64_t length = footer_length(tail, FILE_SIZE);
    assert(length <= FOOTER_MAX_BYTES);
    if (length > size)
        return 0;
    struct column_map *map = column_map_parse(str_skip(tail, size - length), FILE_SIZE);
    if (!map)
        return 0;
    assert(map->count && map->count % map->columns == 0);

    static struct habits habits;
    memset(&habits, 0, sizeof habits);
    read_file(&habits, map, data, size);
    for (int file = 1; file < FILES_TO_FORM_A_HABIT; file++)
        read_file(&habits, column_map_parse(str_skip(tail, size - length), FILE_SIZE), data, size);
    return 0;
}
