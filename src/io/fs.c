#include "io/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/str.h"
#include "io/thread.h"

/* The kernel clears a write's new pages in one go, during which a worker may wait for the core. */
#define WRITE_STEP (256 * KiB)

int fs_open_directory(const char *path) {
    char *parent = xstrdup(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(parent, 0700);
        *slash = '/';
    }
    free(parent);
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return -1;
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool fs_lock(int fd) {
    return flock(fd, LOCK_EX | LOCK_NB) == 0;
}

bool fs_list(int directory, void (*visit)(void *arg, const char *name), void *arg) {
    struct dirent **entries;
    int count = scandirat(directory, ".", &entries, NULL, alphasort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        visit(arg, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return true;
}

bool fs_space(int fd, uint64_t *available, uint64_t *total) {
    struct statvfs status;
    if (fstatvfs(fd, &status) != 0)
        return false;
    *available = status.f_bavail * status.f_frsize;
    *total = status.f_blocks * status.f_frsize;
    return true;
}

int fs_open(int directory, const char *name, int flags) {
    int fd = openat(directory, name, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0) {
        (void)posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
        /* Not among open's flags, where it would refuse a file that another user owns. */
        (void)fcntl(fd, F_SETFL, flags | O_NOATIME);
    }
    return fd;
}

bool fs_remove(int directory, const char *name) {
    return unlinkat(directory, name, 0) == 0 || errno == ENOENT;
}

bool fs_stat(int fd, struct stat *status) {
    return fstat(fd, status) == 0;
}

bool fs_stat_at(int directory, const char *name, struct stat *status) {
    return fstatat(directory, name, status, 0) == 0;
}

bool fs_truncate(int fd, uint64_t size) {
    return ftruncate(fd, (off_t)size) == 0;
}

bool fs_read(int fd, void *data, size_t length, uint64_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(fd, (char *)data + done, length - done, (off_t)(offset + done));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool fs_write(int fd, const void *data, size_t length, uint64_t offset) {
    for (size_t done = 0; done < length;) {
        /* Aligned steps get the largest folios, which are the quickest to find and to send. */
        size_t step = MIN(length - done, WRITE_STEP - (offset + done) % WRITE_STEP);
        ssize_t count = pwrite(fd, (const char *)data + done, step, (off_t)(offset + done));
        if (count <= 0)
            return false;
        done += (size_t)count;
        thread_share_core();
    }
    return true;
}

bool fs_read_cached(int fd, void *data, size_t length, uint64_t offset) {
    ssize_t count = preadv2(fd, &(struct iovec){data, length}, 1, (off_t)offset, RWF_NOWAIT);
    if (count >= 0 && (size_t)count < length)
        errno = EAGAIN;
    return count == (ssize_t)length;
}
