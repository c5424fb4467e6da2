// Each mode loses 200 MiB outside malloc.
// run file => fails here mib=195..205
// run memfd => fails here mib=195..205
// run none => fails here mib=195..205
// run raw => fails here mib=195..205
// run sbrk => unclear line
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
enum { N = 1 << 20, RW = PROT_READ | PROT_WRITE, ANON = MAP_PRIVATE | MAP_ANONYMOUS };
static void *map(int fd, int flags) {
    ftruncate(fd, N);
    void *p = mmap(0, N, RW, flags, fd, 0); // HERE
    close(fd);
    return p;
}
static void step(const char *mode) {
    void *p = NULL;
    if (!strcmp(mode, "file")) p = map(open(".", O_TMPFILE | O_RDWR, 0600), MAP_PRIVATE);
    if (!strcmp(mode, "memfd")) p = map(memfd_create("frame", 0), MAP_SHARED);
    if (!strcmp(mode, "none")) mprotect(p = mmap(0, N, PROT_NONE, ANON, -1, 0), N, RW); // HERE
    if (!strcmp(mode, "raw")) p = (void *)syscall(SYS_mmap, 0, N, RW, ANON, -1, 0);     // HERE
    if (!strcmp(mode, "sbrk")) p = sbrk(N);                                             // HERE
    if (p) memset(p, 1, N);
}
int main(int argc, char **argv) {
    for (int i = 0; i < 200; i++) {
        step(argv[1]);
        usleep(10000);
    }
}
