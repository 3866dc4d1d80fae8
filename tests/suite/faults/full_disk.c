/* Preloaded into a program, this makes its disk full while the file that FULL_DISK names exists. As on a
 * real one, a file can still be written up to the end of its last block. Standard output and error are spared. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BLOCK = 4096, AT_CURSOR = -1 };

static size_t room(int fd, size_t wanted, off_t offset) {
    const char *flag = getenv("FULL_DISK");
    struct stat file;
    int saved = errno;
    int is_full = fd > 2 && flag && access(flag, F_OK) == 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
    errno = saved;
    if (!is_full) return wanted;
    if (offset == AT_CURSOR) offset = fcntl(fd, F_GETFL) & O_APPEND ? file.st_size : lseek(fd, 0, SEEK_CUR);
    off_t left = (file.st_size + BLOCK - 1) / BLOCK * BLOCK - offset;
    return left <= 0 ? 0 : (size_t)left < wanted ? (size_t)left : wanted;
}

static ssize_t no_space(void) {
    errno = ENOSPC;
    return -1;
}

ssize_t write(int fd, const void *bytes, size_t count) {
    size_t fits = room(fd, count, AT_CURSOR);
    return count && !fits ? no_space() : syscall(SYS_write, fd, bytes, fits);
}

ssize_t pwrite(int fd, const void *bytes, size_t count, off_t offset) {
    size_t fits = room(fd, count, offset);
    return count && !fits ? no_space() : syscall(SYS_pwrite64, fd, bytes, fits, offset);
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    return pwrite(fd, bytes, count, offset);
}
