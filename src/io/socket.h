/* send and recv for a hit. The C library's own allow for thread cancellation, which is never used
 * here and costs two atomic operations a call. */
#pragma once
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* On x86 the kernel wipes the processor's guesses of return addresses, so even syscall()'s own
 * return costs half a percent of a hit. */
static inline ssize_t socket_call(long number, int fd, const void *bytes, size_t length,
                                  int flags) {
#ifdef __x86_64__
    register long fourth __asm__("r10") = flags, address __asm__("r8") = 0,
                         address_length __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"((long)fd), "S"(bytes), "d"(length), "r"(fourth), "r"(address),
                       "r"(address_length)
                     : "rcx", "r11", "memory");
    if (number >= 0)
        return number;
    errno = (int)-number;
    return -1;
#else
    return syscall(number, fd, bytes, length, flags, NULL, NULL);
#endif
}

static inline ssize_t socket_send(int fd, const void *bytes, size_t length, int flags) {
    return socket_call(SYS_sendto, fd, bytes, length, flags);
}

static inline ssize_t socket_receive(int fd, void *into, size_t room) {
    return socket_call(SYS_recvfrom, fd, into, room, 0);
}
