/* Host memory that malloc knows nothing of, and what a resident size is made of. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <threads.h>

#include "culeak.h"
#include "host.h"

enum { MIB = 1 << 20, READ_WRITE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

void *volatile kept[4096];
pthread_t kept_threads[20];

static void *map(size_t size_bytes, int protection, int flags, int fd) {
    void *start = mmap(NULL, size_bytes, protection, flags, fd, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

static int new_file(void) {
    int fd = memfd_create("data", 0);
    REQUIRE(ftruncate(fd, MIB) == 0);
    return fd;
}

static NOINLINE void lose_one(void) {
    if (is_case("shared")) {
        void *start = use(map(MIB, READ_WRITE, MAP_SHARED, new_file()));
        if (clean) munmap(start, MIB);
    } else if (is_case("committed")) {
        char *start = map(64L * MIB, PROT_NONE, ANONYMOUS, -1);
        for (int half = 0; half < 4; half++)
            REQUIRE(mprotect(start + half * MIB / 2, MIB / 2, READ_WRITE) == 0);
        REQUIRE(mprotect(start + MIB, MIB, PROT_NONE) == 0);
        if (clean) munmap(start, 64L * MIB);
    } else if (is_case("raw")) {
        long start = syscall(SYS_mmap, NULL, MIB / 2, READ_WRITE, ANONYMOUS, -1, 0);
        start = syscall(SYS_mremap, start, MIB / 2, MIB, MREMAP_MAYMOVE);
        if (clean) syscall(SYS_munmap, start, MIB);
    } else if (is_case("segment")) {
        int id = shmget(IPC_PRIVATE, MIB, 0600);
        void *start = use(shmat(id, NULL, 0));
        REQUIRE(start != MAP_FAILED && shmctl(id, IPC_RMID, NULL) == 0);
        if (clean) shmdt(start);
    } else if (is_case("break")) {
        use(sbrk(MIB));
        if (clean) sbrk(-MIB);
    }
}

/* Only the base of the reservation is kept, and it has no access rights itself. */
static NOINLINE void carve(void) {
    char *base = kept[0] = map(64L * MIB, PROT_NONE, ANONYMOUS, -1);
    REQUIRE(mprotect(base + MIB, MIB, READ_WRITE) == 0);
    for (long i = 0; i < 2; i++)
        REQUIRE(mmap(base + (8 + i) * MIB, MIB, READ_WRITE, MAP_SHARED | MAP_FIXED, new_file(), 0) !=
                MAP_FAILED);
}

static NOINLINE void hold_in_break(void) {
    void **own = kept[0] = sbrk(4096);
    own[1] = malloc(1234);
}

static NOINLINE void view_files(int count) {
    for (volatile int i = 0; i < count; i++) use(map(MIB, PROT_READ, MAP_PRIVATE, new_file()));
}

static void *end_at_once(void *unused) { return NULL; }
static void *detach_self(void *unused) { return (void *)(long)pthread_detach(pthread_self()); }
static int end_at_once_too(void *unused) { return 0; }

static NOINLINE void run_threads(const char *how) {
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        if (!strcmp(how, "c11")) {
            REQUIRE(thrd_create(&thread, end_at_once_too, NULL) == 0 &&
                    (i % 2 ? thrd_join(thread, NULL) : thrd_detach(thread)) == 0);
            continue;
        }
        REQUIRE(pthread_create(&thread, !strcmp(how, "born-detached") ? &detached : NULL,
                               !strcmp(how, "self") ? detach_self : end_at_once, NULL) == 0);
        if (i % 2) usleep(2000); /* So that some have ended by now, and some have not begun. */
        if (!strcmp(how, "join")) pthread_join(thread, NULL);
        if (!strcmp(how, "detach")) pthread_detach(thread);
        if (!strcmp(how, "keep")) kept_threads[i] = thread;
        while (!strcmp(how, "try") && pthread_tryjoin_np(thread, NULL) != 0) usleep(100);
    }
    usleep(50000);
}

static void *wait_for_frame(void *unused) {
    for (;;) pause();
}

static NOINLINE void pile_up_threads(void) {
    for (int i = 0; i < 30; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, wait_for_frame, NULL) == 0 && pthread_detach(thread) == 0);
        culeak_mark("request");
    }
    usleep(100000);
}

static void *fill_stack(void *barrier) {
    char frame[4 * MIB];
    use(memset(frame, 1, sizeof frame));
    pthread_barrier_wait(barrier);
    return wait_for_frame(NULL);
}

/* The compiler must not turn this into calloc, or drop it. */
static void *filled(size_t size_bytes) { return memset(use(malloc(size_bytes)), 1, size_bytes); }

static NOINLINE void fill_each_part(void) {
    static pthread_barrier_t barrier;
    pthread_t thread;
    kept[0] = filled(20L * MIB);
    kept[1] = calloc(1, 500L * MIB);
    kept[2] = memset(map(100L * MIB, READ_WRITE, ANONYMOUS, -1), 1, 10L * MIB);
    for (int i = 0; i < 1000; i++) kept[100 + i] = filled(32768), kept[2000 + i] = filled(1024);
    for (int i = 0; i < 1000; i++) free(kept[100 + i]);
    pthread_barrier_init(&barrier, NULL, 2);
    REQUIRE(pthread_create(&thread, NULL, fill_stack, &barrier) == 0);
    pthread_barrier_wait(&barrier);
}

static NOINLINE void work(const char *how) {
    /* libc's own function, past the hook. */
    __typeof__(mmap) *unseen_mmap = dlsym(dlopen("libc.so.6", RTLD_NOW), "mmap");
    char *untouched = kept[0] = calloc(100, MIB);
    for (int i = 0; i < 100; i++) {
        if (!strcmp(how, "unseen")) memset(unseen_mmap(NULL, MIB, READ_WRITE, ANONYMOUS, -1, 0), 1, MIB);
        if (!strcmp(how, "first-touch")) memset(untouched + (long)i * MIB, 1, MIB);
        for (int k = 0; !strcmp(how, "descriptors") && k < 3; k++) REQUIRE(open("/dev/zero", O_RDONLY) >= 0);
        usleep(10000);
        culeak_mark("request");
    }
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("carved"))
        carve();
    else if (is_case("held-in-break"))
        hold_in_break();
    else if (is_case("views"))
        view_files(atoi(argv[2]));
    else if (is_case("threads"))
        run_threads(argv[2]);
    else if (is_case("stuck"))
        pile_up_threads();
    else if (is_case("parts"))
        fill_each_part();
    else if (is_case("work"))
        work(argv[2]);
    else
        lose_one();
    scrub_stack();
}
