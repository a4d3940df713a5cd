/* One client connection, used only from its server's loop. It hands over one request at a time;
 * the owner answers it and ends with connection_finish or connection_abort.
 *
 * No function here runs a callback or frees the connection: a failure surfaces later, as `closed`.
 */
#pragma once
#include "core/refusal.h"

struct connection;

/* For a request that is not answered at once. */
struct connection_watcher {
    void (*writable)(void *arg);   /* after a send fell short, or connection_await_writable */
    void (*body_ready)(void *arg); /* after BODY_WAIT */
    void (*closed)(void *arg);     /* the client left or timed out; do not touch the connection */
};

void connection_watch(struct connection *connection, const struct connection_watcher *watcher,
                      void *arg);

/* While a request is being handed over: a time just past by which its whole head had arrived. */
int64_t connection_received_at(const struct connection *connection);

/* ---- The request's body ---- */

struct body_shape {
    bool chunked, has_length, expects_continue;
    uint64_t length;
};
struct body_shape connection_body_shape(const struct connection *connection);

enum body_result { BODY_DATA, BODY_WAIT, BODY_END, BODY_BAD };

/* Reads up to `*length` bytes of payload, and sets it. The first call answers Expect. */
enum body_result connection_read_body(struct connection *connection, char *into, size_t *length);

/* ---- The response ---- */

/* Starts the head. The caller appends its "name: value\r\n" lines to the result. */
struct buf *connection_begin_head(struct connection *connection, int status);
/* Adds the framing headers. `content_length` is -1 if unknown; then only connection_queue may
 * carry the body. */
void connection_end_head(struct connection *connection, int64_t content_length);
/* The current time as an HTTP date. */
struct str http_date_now(void);

/* Both send what is queued first, and return how much of the new bytes the socket took. If that
 * is not all, `writable` follows. */
size_t connection_send(struct connection *connection, struct str bytes);
size_t connection_send_file(struct connection *connection, int fd, uint64_t offset, size_t length);

/* Copies body bytes to the queue. */
void connection_queue(struct connection *connection, struct str bytes);
size_t connection_queued(const struct connection *connection);
/* False if bytes remain queued; then `writable` follows. */
bool connection_flush(struct connection *connection);
/* Lets other connections take a turn. */
void connection_await_writable(struct connection *connection);

/* Requests that arrive together go through each stage together. Until the last, small responses are
 * held back, and a handler may finish no connection but its own. */
enum batch_stage { BATCH_STARTING, BATCH_COPYING, BATCH_SENDING };
/* True if that stage is still to come. `writable` then follows when it does, with no return to the
 * loop in between. */
bool connection_yield(struct connection *connection, enum batch_stage until);

/* The response is complete; what is still queued will be sent. The request's memory ends here. */
void connection_finish(struct connection *connection);
/* Closes the connection, so that the client sees an incomplete response. */
void connection_abort(struct connection *connection);
