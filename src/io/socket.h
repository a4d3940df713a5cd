/* send and recv for a hit. The C library's own allow for thread cancellation, which is never used
 * here and costs two atomic operations a call. */
#pragma once
#include <sys/syscall.h>
#include <unistd.h>

static inline ssize_t socket_send(int fd, const void *bytes, size_t length, int flags) {
    return syscall(SYS_sendto, fd, bytes, length, flags, NULL, 0);
}

static inline ssize_t socket_receive(int fd, void *into, size_t room) {
    return syscall(SYS_recvfrom, fd, into, room, 0, NULL, NULL);
}
