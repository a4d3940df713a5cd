/* Shares buffers and connections among fills, so that demand always goes before guesses. */
#include "io/clock.h"
#include "reader/fill.h"
#include "upstream/health.h"

/* Long enough for a slow client to take its bytes, short enough to notice a disk that is back. */
#define LINGER_TIME (10 * SECOND)
/* Warm-up keeps moving, slowly, however busy clients are. */
enum { WARM_MINIMUM = 2 };
/* Each thread of a hung disk keeps a fill's buffer, and some memory must be left after that. */
enum { FEWEST_FILLS_IN_MEMORY = 16 };

/* A fill starts only while all fills together stay within its urgency's limits. */
static const struct {
    unsigned fetches;
    unsigned eighths_of_memory;
} LIMITS[] = {
    [URGENCY_NEEDED] = {UINT32_MAX, 8},
    [URGENCY_REQUESTED] = {192, 7},
    [URGENCY_GUESSED] = {96, 6},
    [URGENCY_WARM] = {64, 3},
};

static bool is_within_share(const struct fill *fill, const struct endpoint *endpoint,
                            uint64_t bytes) {
    const struct reader *reader = fill->object->shard->reader;
    if (fill->urgency == URGENCY_NEEDED ||
        (fill->urgency == URGENCY_WARM && reader->warming < WARM_MINIMUM))
        return true;
    uint64_t share =
        reader->buffers.blocks * BLOCK_BYTES / 8 * LIMITS[fill->urgency].eighths_of_memory;
    return reader->busy_bytes + bytes <= share &&
           (fill->kind == FILL_DISK || (reader->fetching < LIMITS[fill->urgency].fetches &&
                                        !health_is_throttling(health_of(endpoint))));
}

/* Ends the oldest lingering fill that began before `deadline` and that no read is using. `held`
 * is a shard that the caller has locked, or NULL; others are only tried, to avoid deadlock. */
static bool end_oldest_lingering(struct reader *reader, struct shard *held, int64_t deadline) {
    pthread_mutex_lock(&reader->lingering_lock);
    struct fill *fill;
    TAILQ_FOREACH (fill, &reader->lingering, lingering_link) {
        struct shard *shard = fill->object->shard;
        if (fill->lingering_since >= deadline)
            break;
        if (shard != held && pthread_mutex_trylock(&shard->lock) != 0)
            continue;
        bool unused = fill->refs == 1;
        if (unused) {
            pthread_mutex_unlock(&reader->lingering_lock);
            fill_set_state(fill, FILL_VOID);
        }
        if (shard != held)
            pthread_mutex_unlock(&shard->lock);
        if (unused)
            return true;
    }
    pthread_mutex_unlock(&reader->lingering_lock);
    return false;
}

bool fill_take_buffer(struct fill *fill, const struct endpoint *endpoint, uint64_t bytes) {
    struct shard *shard = fill->object->shard;
    struct reader *reader = shard->reader;
    bytes = MIN(bytes, MAX(reader->buffers.blocks / FEWEST_FILLS_IN_MEMORY, 1) * BLOCK_BYTES);
    if (!is_within_share(fill, endpoint, bytes))
        return false;
    size_t capacity = bytes;
    do
        fill->data = buffers_take(&reader->buffers, &capacity, false);
    while (!fill->data && end_oldest_lingering(reader, shard, INT64_MAX));
    if (!fill->data)
        fill->data = buffers_take(&reader->buffers, &capacity, true);
    if (!fill->data)
        return false;
    fill->capacity = capacity;
    reader->busy_bytes += capacity;
    return true;
}

void fill_shrink_buffer(struct fill *fill, uint64_t bytes) {
    struct reader *reader = fill->object->shard->reader;
    size_t kept = round_up(bytes, BLOCK_BYTES);
    if (kept >= fill->capacity)
        return;
    buffers_give_back(&reader->buffers, fill->data + kept, fill->capacity - kept);
    reader->busy_bytes -= fill->capacity - kept;
    fill->capacity = kept;
}

void fill_start_lingering(struct fill *fill) {
    struct reader *reader = fill->object->shard->reader;
    reader->busy_bytes -= fill->capacity;
    pthread_mutex_lock(&reader->lingering_lock);
    fill->lingering_since = clock_now();
    TAILQ_INSERT_TAIL(&reader->lingering, fill, lingering_link);
    pthread_mutex_unlock(&reader->lingering_lock);
}

void fill_stop_lingering(struct fill *fill) {
    struct reader *reader = fill->object->shard->reader;
    reader->busy_bytes += fill->capacity;
    pthread_mutex_lock(&reader->lingering_lock);
    TAILQ_REMOVE(&reader->lingering, fill, lingering_link);
    pthread_mutex_unlock(&reader->lingering_lock);
}

void fills_drop_lingering(struct object *object) {
    for (struct fill *fill = TAILQ_FIRST(&object->fills), *next; fill; fill = next) {
        next = TAILQ_NEXT(fill, link);
        if (fill->state == FILL_LINGERING)
            fill_set_state(fill, FILL_VOID);
    }
}

void fills_expire_lingering(struct reader *reader, int64_t now) {
    while (end_oldest_lingering(reader, NULL, now - LINGER_TIME)) {
    }
}
