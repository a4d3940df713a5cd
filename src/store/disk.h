/* One cache directory. Its keeper thread does all that changes it: loading the index, writing,
 * evicting and repair. A few more threads read. */
#pragma once
#include "store/evict.h"
#include "store/segment.h"

enum { DISK_READERS = 8, DISK_MAX_SEGMENTS = 1280 };

/* Bytes that are likely to go together are written together, so that eviction moves little. */
enum stream {
    STREAM_GUESSED,
    STREAM_NEW,
    STREAM_PROVEN,
    STREAM_METADATA,
    STREAM_UNDER_QUOTA,
    STREAM_PINNED,
    STREAM_COUNT,
};

TAILQ_HEAD(segment_list, segment);

enum attach_result { ATTACH_PENDING, ATTACH_OK, ATTACH_FAILED, ATTACH_REFUSED };

struct disk {
    struct store *store;
    char *dir;
    _Atomic bool lacks_nowait; /* the file system refuses fs_read_cached */
    struct heat heat;

    _Alignas(64) struct disk_queue puts;
    struct disk_queue loads;
    pthread_t opener, keeper, readers[DISK_READERS];
    _Atomic enum attach_result opened; /* the opener's; its error is `last_error` */
    _Atomic uint64_t allocated, useful, proof_memory;
    _Atomic bool healthy;   /* it takes writes */
    _Atomic bool has_drops; /* that should reach the summaries now */
    pthread_mutex_t lock;   /* taken after an object's */
    struct error last_error;

    /* The keeper's alone. */
    int fd;                       /* locked; -1 while the directory is unusable */
    struct segment_list segments; /* oldest first */
    size_t segment_count;
    struct segment *open[STREAM_COUNT];
    uint64_t last_id;
    uint64_t limit; /* its share of the capacity, or less if the file system is short of room */
    enum { DISK_LOADED, DISK_LISTED, DISK_MEASURED } loading;
    bool cannot_remove;
    size_t locked_regions;
    bool crowded; /* hot regions could not be locked at the last review */
    struct eviction eviction;
};

struct store {
    struct index index;
    _Atomic uint64_t capacity, reserve;
    _Atomic unsigned generation;  /* of the settings */
    _Atomic uint64_t proof_bound; /* for each disk */
    size_t lockable_regions;      /* likewise */
    uint64_t deferrable;          /* likewise */
    struct disk *disks;
    size_t disk_count;
    pthread_t watcher;
    struct disk_queue idle; /* no jobs: the watcher sleeps on it */
};

void disk_init(struct disk *disk, struct store *store, const char *dir);
/* Opens and locks the directory and lists its segments. A refusal means that it is another's. */
enum attach_result disk_attach(struct disk *disk, struct error *error);
/* Lets go of the directory, and leaves the files that remain. Nothing may be reading them. */
void disk_detach(struct disk *disk);
/* Replaces a directory that has vanished, and ends a pause in writing once a trial succeeds. */
void disk_check_health(struct disk *disk);
void disk_measure_space(struct disk *disk);

/* The size that its segments should have. */
uint64_t disk_segment_bytes(const struct disk *disk);
uint64_t index_ceiling(const struct store *store);
void disk_save_summaries(struct disk *disk);
/* Deletes the segments that hold nothing any more. True if any went. */
bool disk_remove_empty_segments(struct disk *disk);

/* The rest are for any thread. */

/* Reports errno, as "cannot <action> <directory>", and pauses writing until the next check of
 * health. Returns false. */
bool disk_fail(struct disk *disk, const char *action);
void disk_note_damage(const struct segment *segment, const char *what);
