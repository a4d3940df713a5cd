/* Framing a response and putting it on the socket. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "base/date.h"
#include "http/internal.h"
#include "io/clock.h"
#include "io/socket.h"

#define CORKED_FILE_BYTES (256 * KiB)

static struct str reason_phrase(int status) {
    static const struct {
        int status;
        struct str phrase;
    } PHRASES[] = {
        {206, STR_INIT("Partial Content")},
        {200, STR_INIT("OK")},
        {202, STR_INIT("Accepted")},
        {204, STR_INIT("No Content")},
        {304, STR_INIT("Not Modified")},
        {400, STR_INIT("Bad Request")},
        {401, STR_INIT("Unauthorized")},
        {403, STR_INIT("Forbidden")},
        {404, STR_INIT("Not Found")},
        {405, STR_INIT("Method Not Allowed")},
        {409, STR_INIT("Conflict")},
        {412, STR_INIT("Precondition Failed")},
        {413, STR_INIT("Content Too Large")},
        {416, STR_INIT("Requested Range Not Satisfiable")},
        {431, STR_INIT("Request Header Fields Too Large")},
        {500, STR_INIT("Internal Server Error")},
        {502, STR_INIT("Bad Gateway")},
        {503, STR_INIT("Service Unavailable")},
    };
    for (size_t i = 0; i < COUNT_OF(PHRASES); i++)
        if (PHRASES[i].status == status)
            return PHRASES[i].phrase;
    return status < 400 ? STR("Status") : STR("Error");
}

struct str http_date_now(void) {
    static _Thread_local int64_t formatted_at;
    static _Thread_local char text[64];
    static _Thread_local size_t length;
    int64_t now = clock_wall();
    if (now != formatted_at) {
        struct buf date = BUF_OVER(text);
        date_add_http(&date, now);
        length = date.n;
        formatted_at = now;
    }
    return (struct str){text, length};
}

struct buf *connection_begin_head(struct connection *connection, int status) {
    struct buf *out = &connection->output;
    connection->continue_sent = true; /* too late for one now */
    /* These two end with their head whatever it says; see connection_end_head. */
    connection->chunked_response =
        status != 204 && status != 304 && connection->parser.request.method != METHOD_HEAD;
    buf_add(out, STR("HTTP/1.1 "));
    buf_add_u64(out, (uint64_t)status);
    buf_add_char(out, ' ');
    buf_add(out, reason_phrase(status));
    buf_add(out, STR("\r\n"));
    return out;
}

void connection_end_head(struct connection *connection, int64_t content_length) {
    struct buf *out = &connection->output;
    bool unknown_length = connection->chunked_response && content_length < 0;
    bool is_http_1_0 = connection->parser.is_http_1_0;
    connection->chunked_response = unknown_length && !is_http_1_0;
    if (content_length >= 0) {
        buf_add(out, STR("Content-Length: "));
        buf_add_u64(out, (uint64_t)content_length);
        buf_add(out, STR("\r\n"));
    } else if (connection->chunked_response) {
        buf_add(out, STR("Transfer-Encoding: chunked\r\n"));
    }

    if (connection->body_pending || connection->server->draining || (unknown_length && is_http_1_0))
        connection->close_after = true;
    if (connection->close_after)
        buf_add(out, STR("Connection: close\r\n"));
    else if (is_http_1_0)
        buf_add(out, STR("Connection: keep-alive\r\n"));
    buf_add(out, STR("\r\n"));
}

void connection_await_writable(struct connection *connection) {
    if (connection->state != DOOMED) {
        connection->active_at = connection->server->now;
        event_add(&connection->writable, NULL);
    }
}

/* Turns a system call's result into a count, and arranges what must follow a short one. */
static size_t account_for(struct connection *connection, ssize_t sent, size_t offered) {
    /* EIO is a cache file's failure, not the client's: the sender will find the bytes elsewhere. */
    if (sent < 0 && errno != EAGAIN && errno != EINTR && errno != EIO)
        connection_doom(connection);
    size_t count = (size_t)MAX(sent, 0);
    if (count < offered)
        connection_await_writable(connection);
    return count;
}

static size_t send_after_queue(struct connection *connection, struct str bytes, int flags) {
    struct str queued = str_skip(buf_str(&connection->output), connection->output_start);
    if (connection->state == DOOMED || queued.n + bytes.n == 0)
        return 0;
    struct iovec parts[] = {{(void *)queued.p, queued.n}, {(void *)bytes.p, bytes.n}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    flags |= MSG_NOSIGNAL;
    ssize_t result = bytes.n ? sendmsg(connection->fd, &message, flags)
                             : socket_send(connection->fd, queued.p, queued.n, flags);
    size_t sent = account_for(connection, result, queued.n + bytes.n);
    if (sent < queued.n) {
        connection->output_start += sent;
        return 0;
    }
    connection->output.n = connection->output_start = 0;
    return sent - queued.n;
}

size_t connection_send(struct connection *connection, struct str bytes) {
    if (connection->server->stage == BATCH_SENDING ||
        connection->output.n + bytes.n > BATCHED_RESPONSE_BYTES)
        return send_after_queue(connection, bytes, 0);
    buf_add(&connection->output, bytes);
    return bytes.n;
}

static size_t send_file_after_queue(struct connection *connection, int fd, uint64_t offset,
                                    size_t length) {
    send_after_queue(connection, STR_NONE, MSG_MORE);
    if (connection->state == DOOMED || connection_queued(connection))
        return 0;
    off_t position = (off_t)offset;
    return account_for(connection, sendfile(connection->fd, fd, &position, length), length);
}

static void set_cork(const struct connection *connection, int on) {
    setsockopt(connection->fd, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

size_t connection_send_file(struct connection *connection, int fd, uint64_t offset, size_t length) {
    /* Uncorked, each acknowledgement that arrives meanwhile sends off a part-filled packet. */
    bool corked = length >= CORKED_FILE_BYTES;
    if (corked)
        set_cork(connection, true);
    size_t sent = send_file_after_queue(connection, fd, offset, length);
    if (corked)
        set_cork(connection, false);
    return sent;
}

void connection_queue(struct connection *connection, struct str bytes) {
    struct buf *out = &connection->output;
    if (bytes.n == 0)
        return;
    buf_drop(out, connection->output_start);
    connection->output_start = 0;
    if (connection->chunked_response)
        buf_printf(out, "%zx\r\n", bytes.n);
    buf_add(out, bytes);
    if (connection->chunked_response)
        buf_add(out, STR("\r\n"));
}

size_t connection_queued(const struct connection *connection) {
    return connection->output.n - connection->output_start;
}

bool connection_flush(struct connection *connection) {
    send_after_queue(connection, STR_NONE, 0);
    return connection->state != DOOMED && connection_queued(connection) == 0;
}
