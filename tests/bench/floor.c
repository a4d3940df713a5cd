/* Usage: floor PORT FILE LENGTH plain|ring
 *
 * The least that any server can do for a hit: it parses nothing, checks nothing, and answers each
 * request with LENGTH bytes from a random place in FILE (a HEAD if LENGTH is 0). "plain" makes one
 * system call for each step, and "ring" batches them through io_uring. */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/alloc.h"
#include "loopback.h"

enum { MAX_FD = 256, COPIED_BYTES = 16 * KiB };

static struct {
    int listener, file;
    char *mapping;
    size_t file_bytes, length;
    char head[512];
    size_t head_bytes;
    struct connection {
        char request[2048];
        struct iovec parts[2];
        struct msghdr answer;
        off_t offset;
        size_t unsent;
    } connections[MAX_FD];
} server;

static struct connection *choose_answer(int fd) {
    struct connection *c = &server.connections[fd];
    size_t places = server.file_bytes / server.length;
    c->offset = (off_t)((size_t)lrand48() % places * server.length);
    c->parts[0] = (struct iovec){server.head, server.head_bytes};
    c->parts[1] = (struct iovec){server.mapping + c->offset, server.length};
    c->answer = (struct msghdr){.msg_iov = c->parts, .msg_iovlen = 2};
    return c;
}

static void answer(int poller, int fd) {
    struct connection *c = &server.connections[fd];
    bool resuming = c->unsent > 0;
    if (!resuming) {
        if (recv(fd, c->request, sizeof c->request, 0) <= 0) {
            close(fd);
            return;
        }
        if (server.length == 0) {
            send(fd, server.head, server.head_bytes, 0);
            return;
        }
        choose_answer(fd);
        if (server.length <= COPIED_BYTES) {
            sendmsg(fd, &c->answer, 0);
            return;
        }
        send(fd, server.head, server.head_bytes, MSG_MORE);
        c->unsent = server.length;
    }
    ssize_t sent = sendfile(fd, server.file, &c->offset, c->unsent);
    c->unsent -= (size_t)MAX(sent, 0);
    if (resuming != (c->unsent > 0))
        epoll_ctl(poller, EPOLL_CTL_MOD, fd,
                  &(struct epoll_event){c->unsent ? EPOLLOUT : EPOLLIN, {.fd = fd}});
}

static void serve_plain(void) {
    int poller = epoll_create1(0);
    for (int fd = server.listener;;) {
        if (fd >= MAX_FD)
            errx(1, "too many connections");
        if (fd >= 0)
            epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
        fd = -1;
        struct epoll_event events[MAX_FD];
        for (int i = 0, count = epoll_wait(poller, events, MAX_FD, -1); i < count; i++) {
            if (events[i].data.fd == server.listener)
                fd = accept4(server.listener, NULL, NULL, SOCK_NONBLOCK);
            else
                answer(poller, events[i].data.fd);
        }
    }
}

static struct io_uring_buf_ring *buffers;

static void offer_buffer(unsigned id) {
    struct connection *owner = &server.connections[id];
    io_uring_buf_ring_add(buffers, owner->request, sizeof owner->request, (unsigned short)id,
                          io_uring_buf_ring_mask(MAX_FD), 0);
    io_uring_buf_ring_advance(buffers, 1);
}

static void offer_buffers(struct io_uring *ring) {
    size_t page = (size_t)getpagesize();
    buffers = must_exist(aligned_alloc(page, round_up(MAX_FD * sizeof *buffers->bufs, page)));
    io_uring_buf_ring_init(buffers);
    struct io_uring_buf_reg place = {.ring_addr = (uintptr_t)buffers, .ring_entries = MAX_FD};
    if (io_uring_register_buf_ring(ring, &place, 0) != 0)
        errx(1, "io_uring takes no buffers");
    for (unsigned id = 0; id < MAX_FD; id++)
        offer_buffer(id);
}

static void keep_receiving(struct io_uring *ring, int fd) {
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    io_uring_prep_recv_multishot(entry, fd, NULL, 0, 0);
    io_uring_sqe_set_flags(entry, IOSQE_BUFFER_SELECT);
    io_uring_sqe_set_data64(entry, (unsigned)fd);
}

static void queue_answer(struct io_uring *ring, int fd) {
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    if (server.length)
        io_uring_prep_sendmsg(entry, fd, &choose_answer(fd)->answer, MSG_WAITALL);
    else
        io_uring_prep_send(entry, fd, server.head, server.head_bytes, MSG_WAITALL);
    io_uring_sqe_set_flags(entry, IOSQE_CQE_SKIP_SUCCESS);
    io_uring_sqe_set_data64(entry, MAX_FD);
}

static void on_completion(struct io_uring *ring, const struct io_uring_cqe *done) {
    int fd = (int)io_uring_cqe_get_data64(done), result = done->res;
    if (fd == server.listener) {
        if (result < 0 || result >= MAX_FD)
            errx(1, "cannot accept");
        keep_receiving(ring, result);
    } else if (fd == MAX_FD) {
        errx(1, "cannot send");
    } else if (result > 0) {
        queue_answer(ring, fd);
        offer_buffer(done->flags >> IORING_CQE_BUFFER_SHIFT);
        if (!(done->flags & IORING_CQE_F_MORE))
            keep_receiving(ring, fd);
    } else {
        close(fd);
    }
}

static void serve_ring(void) {
    struct io_uring ring;
    if (io_uring_queue_init(2 * MAX_FD, &ring,
                            IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) != 0)
        errx(1, "io_uring is not available");
    offer_buffers(&ring);
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    io_uring_prep_multishot_accept(entry, server.listener, NULL, NULL, 0);
    io_uring_sqe_set_data64(entry, (unsigned)server.listener);
    for (;;) {
        io_uring_submit_and_wait(&ring, 1);
        for (struct io_uring_cqe *done; io_uring_cq_ready(&ring); io_uring_cqe_seen(&ring, done)) {
            io_uring_peek_cqe(&ring, &done);
            on_completion(&ring, done);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "usage: floor PORT FILE LENGTH plain|ring");
    server.length = strtoul(argv[3], NULL, 10);
    server.file = open(argv[2], O_RDONLY);
    server.file_bytes = (size_t)lseek(server.file, 0, SEEK_END);
    server.mapping =
        mmap(NULL, server.file_bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, server.file, 0);
    if (server.mapping == MAP_FAILED)
        err(1, "%s", argv[2]);
    server.head_bytes = (size_t)snprintf(server.head, sizeof server.head,
                                         "HTTP/1.1 %d OK\r\nContent-Length: %zu\r\n\r\n",
                                         server.length ? 206 : 200, server.length);

    struct sockaddr_in address = loopback_address(strtol(argv[1], NULL, 10));
    server.listener = loopback_socket();
    if (bind(server.listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(server.listener, MAX_FD) != 0)
        err(1, "listen");
    (strcmp(argv[4], "ring") == 0 ? serve_ring : serve_plain)();
}
