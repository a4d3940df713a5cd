#include "broker/pread.h"

#include "base/alloc.h"
#include "upstream/retry.h"

struct pread {
    struct answer answer;
    struct peer *peer;
    struct remote *remote;
    char *etag;
    uint64_t size;
    struct span left;
    bool announced; /* the client has been promised all of the bytes */
    bool accepted;  /* the current transfer brings them */
    struct transfer *transfer;
    struct retry retry;
    struct reply reply;
    struct rpc_status status;
};

static void read_free(struct answer *answer) {
    struct pread *read = CONTAINER_OF(answer, struct pread, answer);
    if (read->transfer)
        transfer_cancel(read->transfer);
    retry_cancel(&read->retry);
    reply_free(&read->reply);
    remote_release(read->remote);
    free(read->etag);
    free(read);
}

/* A failed read still owes the length that it announced. Zeros fill it, and the status that follows
 * them tells the client to discard it all. */
static void conclude(struct pread *read) {
    struct buf *out = peer_output(read->peer);
    while (read->announced && span_length(read->left)) {
        peer_flush(read->peer);
        if (out->n >= PEER_WINDOW_BYTES)
            return;
        size_t count = MIN(span_length(read->left), PEER_WINDOW_BYTES);
        memset(buf_extend(out, count), 0, count);
        read->left.start += count;
    }
    peer_finish(read->peer, &read->status);
    read_free(&read->answer);
}

static void on_drained(struct answer *answer) {
    struct pread *read = CONTAINER_OF(answer, struct pread, answer);
    if (read->transfer)
        transfer_resume(read->transfer);
    else if (read->status.code != RPC_OK)
        conclude(read);
}

static bool brings_what_is_left(const struct pread *read, const struct response_head *head) {
    struct span span = {0, (uint64_t)head->content_length};
    uint64_t size = span.end;
    if (head->status == 206 &&
        !content_range_parse(headers_find(head->headers, STR("content-range")), &span, &size))
        return false;
    return span.start == read->left.start && span.end == read->left.end && size == read->size &&
           str_ieq(headers_find(head->headers, STR("etag")), str_from(read->etag));
}

static bool on_head(void *arg, const struct response_head *head) {
    struct pread *read = arg;
    if (head->status != 200 && head->status != 206) {
        reply_begin(&read->reply, head);
        return true;
    }
    read->accepted = brings_what_is_left(read, head);
    if (read->accepted && !read->announced)
        rpc_begin_data(peer_output(read->peer), span_length(read->left));
    read->announced |= read->accepted;
    return read->accepted;
}

static enum transfer_flow on_body(void *arg, struct str bytes) {
    struct pread *read = arg;
    struct buf *out = peer_output(read->peer);
    if (!read->accepted) {
        buf_add(&read->reply.body, str_take(bytes, PEER_WINDOW_BYTES - read->reply.body.n));
        return FLOW_CONTINUE;
    }
    if (out->n >= PEER_WINDOW_BYTES)
        peer_flush(read->peer);
    if (out->n >= PEER_WINDOW_BYTES)
        return FLOW_PAUSE;
    if (bytes.n > span_length(read->left))
        return FLOW_ABORT;
    buf_add(out, bytes);
    read->left.start += bytes.n;
    read->retry.failures = 0;
    return FLOW_CONTINUE;
}

static void on_lull(void *arg) {
    struct pread *read = arg;
    if (span_length(read->left))
        peer_flush(read->peer);
}

static void on_done(void *arg, enum transfer_end end, const char *why) {
    struct pread *read = arg;
    read->transfer = NULL;
    if (end == TRANSFER_ABORTED) {
        rpc_fail(&read->status, RPC_STORAGE_ERROR,
                 "the store answered with another version or range of %s", read->remote->uri);
    } else if (span_length(read->left)) {
        if (end == TRANSFER_COMPLETE && !read->accepted)
            reply_explain(&read->reply);
        else
            reply_set_unanswered(&read->reply, *why ? why : "the data ended early");
        if (retry_is_due(&read->retry, read->reply.status)) {
            retry_schedule(&read->retry);
            return;
        }
        remote_failed(read->remote, &read->reply, &read->status);
    }
    conclude(read);
}

static void request_what_is_left(struct retry *retry) {
    static const struct transfer_handler HANDLER = {
        .head = on_head, .body = on_body, .lull = on_lull, .done = on_done};
    struct pread *read = CONTAINER_OF(retry, struct pread, retry);
    BUF_ON_STACK(range, 64);
    buf_printf(&range, "bytes=%llu-%llu", (unsigned long long)read->left.start,
               (unsigned long long)read->left.end - 1);
    struct header headers[] = {{STR("if-match"), str_from(read->etag)},
                               {STR("range"), buf_str(&range)}};
    struct store_call get = {
        .method = STR("GET"), .name = read->remote->name, .headers = {headers, COUNT_OF(headers)}};
    struct outbound outbound = {0};
    remote_sign(read->remote, &get, &outbound);
    read->accepted = false;
    read->transfer = transfer_start(&outbound, (struct transfer_options){.body_length = BODY_NONE},
                                    &HANDLER, read);
    outbound_free(&outbound);
    buf_free(&range);
}

void pread_start(struct peer *peer, const struct handle *handle, struct span span) {
    struct pread *read = NEW(struct pread);
    read->answer = (struct answer){.abandon = read_free, .drained = on_drained};
    read->peer = peer;
    read->remote = remote_retain(handle->remote);
    read->etag = xstrdup(handle->etag);
    read->size = handle->size;
    read->left = span;
    read->retry.again = request_what_is_left;
    peer_defer(peer, &read->answer);
    request_what_is_left(&read->retry);
}
