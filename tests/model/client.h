/* One engine's connection, and the operations that it runs and judges. */
#pragma once
#include "core/sign.h"
#include "subject.h"
#include "wire.h"

struct client {
    struct wire wire;
    unsigned epoch;     /* of the daemon that it is connected to */
    int64_t started_at; /* the current operation */
    struct buf request, body;
    /* Where the last read ended, for a scan to go on from. */
    struct object *last_object;
    enum key last_key;
    uint64_t last_end;
    bool follows_head; /* the next read is of that object's end */
};

struct attempt {
    struct object *object;
    enum key key;
    enum dialect dialect;
    struct store_call call; /* the bucket is filled in, and the key unless `on_bucket` */
    bool on_bucket;
    struct str body;
    bool abandon; /* leave halfway through the body */
};

/* Waits for the daemon, connects, and starts the clock. */
void client_begin(struct client *client);
/* Sends the request and reads the answer's head. False if none came. */
bool client_ask(struct client *client, const struct attempt *attempt);
/* Closes the connection unless the exchange was `complete` and both sides keep it. */
void client_end(struct client *client, bool complete);

/* An error is a violation, unless a restart, a fault or a race on `object` explains it. */
void client_judge_error(struct client *client, struct object *object, bool raced);
/* A violation, told with the exchange and the object's story. */
__attribute__((noreturn))
PRINTF_LIKE(3) void client_reject(struct client *client, struct object *object, const char *format,
                                  ...);

void do_read(struct client *client);
void do_write(struct client *client);
void do_outside_change(struct client *client);
void do_evict(struct client *client);
void do_refresh(struct client *client);
void do_warm(struct client *client);
void do_verify(struct client *client);
void do_reload(struct client *client);
