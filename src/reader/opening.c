/* Many engines open a file with a HEAD, and then read its end. Where they have been doing so, the
 * end is fetched beside the HEAD. */
#include "reader/read_state.h"

struct habit read_habits(const struct read *read) {
    const struct decision *decision = read->request.decision;
    uint64_t subject[] = {str_hash(str_from(read->request.caller->catalog->name)),
                          str_hash(decision->database), str_hash(decision->table), decision->class,
                          read->key.words[0]};
    return (struct habit){&read->object->shard->reader->habits,
                          str_hash((struct str){(const char *)subject, sizeof subject})};
}

/* The habit with `tail_bytes` is that the first read after a HEAD needs more than half of them. */
void opening_start(struct read *head) {
    /* A target's answer must not stand against the origin's to the HEAD. */
    if (!head->request.decision->routed_like_get)
        return;
    struct habit table = read_habits(head);
    uint64_t expected = 0;
    for (uint64_t tail_bytes = BLOCK_BYTES; tail_bytes <= SMALL_FILE_BYTES; tail_bytes *= 2)
        if (habit_expects(habit_with(table, tail_bytes)))
            expected = tail_bytes;
    head->object->being_opened = true;
    if (expected)
        plan_start_fill(head, (struct fill_order){.kind = FILL_BYTES,
                                                  .urgency = URGENCY_GUESSED,
                                                  .suffix = plan_suffix_for(expected)});
}

void opening_end(struct read *read) {
    uint64_t size = read->version->size;
    struct span span;
    read->object->being_opened = false;
    range_resolve(read->request.range, size, false, &span);
    uint64_t needed = size <= SMALL_FILE_BYTES ? size : size - span.start;
    if (size == 0 || needed > SMALL_FILE_BYTES)
        return;
    struct habit table = read_habits(read);
    uint64_t tail_bytes = BLOCK_BYTES;
    do
        habit_confirm(habit_with(table, tail_bytes));
    while ((tail_bytes *= 2) < 2 * needed);
}
