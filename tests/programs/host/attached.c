/* Programs that culeak attaches to. See tests/attaching.py. Each checks itself for harm. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "host/host.h"

static volatile sig_atomic_t is_over;
static const char *plugin_path;

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size_bytes); // NOLINT(bugprone-reserved-identifier): libc's.
void *malloc(size_t size_bytes) { return __libc_malloc(size_bytes); }
#endif

static void say(const char *line) { REQUIRE(dprintf(STDOUT_FILENO, "%s\n", line) > 0); }

static bool await_line(void) {
    char letter = 0;
    for (ssize_t count; letter != '\n';) {
        REQUIRE((count = read(STDIN_FILENO, &letter, 1)) >= 0);
        if (!count) return false;
    }
    return true;
}

static void on_input(int number) { is_over = true; }

/* So that a thread that never waits can be the only one. */
static void end_with_input(void) {
    signal(SIGIO, on_input);
    REQUIRE(fcntl(STDIN_FILENO, F_SETOWN, getpid()) == 0 && fcntl(STDIN_FILENO, F_SETFL, O_ASYNC) == 0);
    say("ready");
}

static NOINLINE void keep_one(void) {
    static void *head;
    void **node = malloc(65536); /* kept */
    *node = head;
    head = use(node);
}

static void *grow(void *unused) {
    while (!is_over) keep_one(), usleep(2000);
    return NULL;
}

/* Each block is filled with a letter of its own, which another's would overwrite. */
static void *churn(void *seed) {
    enum { SLOTS = 64 };
    uint64_t state = (uintptr_t)seed;
    struct {
        char *block;
        size_t size_bytes;
    } slots[SLOTS] = {0};
    while (!is_over) {
        __typeof__(&*slots) slot = &slots[random_below(&state, SLOTS)];
        for (size_t i = 0; i < slot->size_bytes; i += 61) REQUIRE(slot->block[i] == (char)slot->size_bytes);
        size_t size_bytes = 1 + random_below(&state, random_below(&state, 8) ? 200 : 5000);
        if (size_bytes % 3) free(slot->block), slot->block = NULL;
        REQUIRE((slot->block = slot->block ? realloc(slot->block, size_bytes) : malloc(size_bytes)));
        memset(slot->block, (char)size_bytes, slot->size_bytes = size_bytes);
    }
    for (int i = 0; i < SLOTS; i++) free(slots[i].block);
    return NULL;
}

static void *allocate_once(void *unused) { return free(use(malloc(100))), NULL; }

static void *load_and_fork(void *unused) {
    for (int status; !is_over; usleep(1000)) {
        void *plugin = dlopen(plugin_path, RTLD_LAZY);
        REQUIRE(plugin);
        /* The plugin is too new to be hooked, so a large block would count as older memory that is freed. */
        free(((void *(*)(size_t))dlsym(plugin, "plugin_allocate"))(100));
        REQUIRE(dlclose(plugin) == 0);
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, allocate_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
        pid_t child = fork();
        if (child == 0) allocate_once(NULL), _exit(0);
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    return NULL;
}

static void work_in_threads(void) {
    void *(*const jobs[])(void *) = {churn, grow, load_and_fork};
    pthread_t threads[3];
    sigset_t input;
    sigemptyset(&input), sigaddset(&input, SIGIO);
    pthread_sigmask(SIG_BLOCK, &input, NULL);
    for (int i = 0; i < 3; i++) REQUIRE(pthread_create(&threads[i], NULL, jobs[i], &threads[i]) == 0);
    pthread_sigmask(SIG_UNBLOCK, &input, NULL);
    end_with_input();
    churn(NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

#ifdef __x86_64__
/* It spins with values where any call would destroy them, and returns whether they are all still there. */
static NOINLINE bool keeps_registers(void) {
    long difference;
    __asm__ volatile("vpcmpeqd %%ymm0,%%ymm0,%%ymm0\n"
                     ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n vmovdqa %%ymm0,%%ymm\\n\n .endr\n"
                     ".irp at,8,64,128\n movq $77,-\\at(%%rsp)\n .endr\n"
                     "mov $77,%%ecx\n mov $77,%%r11d\n std\n"
                     "1: cmpl $0,%1\n je 1b\n"
                     "pushfq\n pop %0\n cld\n not %0\n and $1024,%0\n"
                     ".irp at,64,128\n xorq $77,-\\at(%%rsp)\n or -\\at(%%rsp),%0\n .endr\n"
                     "xor $77,%%rcx\n or %%rcx,%0\n xor $77,%%r11\n or %%r11,%0\n"
                     ".irp n,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n vpand %%ymm\\n,%%ymm0,%%ymm0\n .endr\n"
                     "vpmovmskb %%ymm0,%%ecx\n not %%ecx\n or %%rcx,%0\n vzeroupper"
                     : "=&a"(difference)
                     : "m"(is_over)
                     : "rcx", "r11", "memory");
    return !difference;
}
#else
static NOINLINE bool keeps_registers(void) {
    long all;
    __asm__ volatile(".irp n,0,1,2,3,16,17,31\n movi v\\n\\().16b,#255\n .endr\n"
                     "1: ldr %w0,%1\n cbz %w0,1b\n"
                     ".irp n,1,2,3,16,17,31\n and v0.16b,v0.16b,v\\n\\().16b\n .endr\n"
                     "uminv b0,v0.16b\n umov %w0,v0.b[0]"
                     : "=&r"(all)
                     : "Q"(is_over)
                     : "v0", "v1", "v2", "v3", "v16", "v17", "v31", "memory");
    return all == 255;
}
#endif

static void spin(void) {
    end_with_input();
    errno = EDOM;
    REQUIRE(keeps_registers() && errno == EDOM);
}

static void on_signal(int number) {}

/* Only input or SIGUSR1 may end the wait, and the thread's mask must come back. */
static void wait_in(const char *call) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    sigset_t none, own;
    sigemptyset(&none), sigemptyset(&own), sigaddset(&own, SIGUSR2);
    sigprocmask(SIG_SETMASK, &own, NULL);
    signal(SIGUSR1, on_signal);
    REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    say("ready");
    if (strcmp(call, "sleep") == 0)
        REQUIRE(nanosleep(&(struct timespec){1000, 0}, NULL) < 0 && errno == EINTR);
    if (strcmp(call, "ppoll") == 0) REQUIRE(ppoll(&input, 1, NULL, &none) == 1);
    if (strcmp(call, "epoll") == 0) REQUIRE(epoll_wait(poller, &event, 1, 1000000) == 1);
    sigprocmask(SIG_SETMASK, NULL, &own);
    REQUIRE(sigismember(&own, SIGUSR2) && !sigismember(&own, SIGTERM));
}

static void write_much(void) {
    static char text[1 << 20];
    memset(text, 'x', sizeof text);
    say("ready");
    REQUIRE(write(STDOUT_FILENO, text, sizeof text) == sizeof text);
}

static void wait_in_handler(int number) { say("ready"), await_line(); }

/* The plugin's constructor calls this, with the loader's lock held. */
static pthread_mutex_t mains_lock = PTHREAD_MUTEX_INITIALIZER;
void on_plugin_load(void) {
    if (is_case("loading")) say("ready"), pthread_mutex_lock(&mains_lock);
}

static void *load(void *unused) { return dlopen(plugin_path, RTLD_NOW); }

static void block_the_loader(void) {
    pthread_t thread;
    pthread_mutex_lock(&mains_lock);
    REQUIRE(pthread_create(&thread, NULL, load, NULL) == 0);
    await_line();
    pthread_mutex_unlock(&mains_lock);
    pthread_join(thread, NULL);
}

static void grow_in_plugin(void) {
    say("ready"), await_line();
    void *(*allocate)(size_t) = dlsym(load(NULL), "plugin_allocate");
    for (end_with_input(); !is_over; usleep(2000)) allocate(65536);
}

static void *kept_until_exit[4096];

static void free_all(void) {
    for (size_t i = 0; i < 4096; i++) free(kept_until_exit[i]);
    usleep(100000);
}

static void grow_until_exit(void) {
    atexit(free_all);
    end_with_input();
    for (size_t i = 0; !is_over && i < 4096; i++, usleep(2000)) kept_until_exit[i] = malloc(65536);
}

static void *turn_over(void *unused) {
    enum { ITEMS = 20000, ITEM_BYTES = 16384 };
    static void *cache[ITEMS];
    for (int i = 0; i < ITEMS; i++) cache[i] = malloc(ITEM_BYTES);
    say("ready");
    for (int i = 0; !is_over; i = (i + 1) % ITEMS, usleep(1000))
        free(cache[i]), cache[i] = malloc(ITEM_BYTES);
    return NULL;
}

/* Each line of input ends a request that has a large temporary, or else begins one. */
static void serve_beside(void *(*work)(void *), bool is_under_way) {
    enum { TEMPORARY_BYTES = 256 << 20 };
    static void *temporary;
    pthread_t thread;
    if (is_under_way) temporary = malloc(TEMPORARY_BYTES), say("ready");
    REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0);
    for (; await_line(); say("done")) {
        free(temporary);
        temporary = use(temporary ? NULL : malloc(TEMPORARY_BYTES));
    }
    is_over = true;
    pthread_join(thread, NULL);
}

/* No relocation names a pointer on the heap, so it is not patched. */
static void free_unseen(void) {
    void (**release)(void *) = use(malloc(sizeof *release));
    *release = free;
    for (end_with_input(); !is_over; usleep(1000)) (*(void (*volatile *)(void *))release)(malloc(65536));
}

static void fork_on_request(void) {
    int status;
    say("ready"), await_line();
    pid_t child = fork();
    if (child) REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    if (child) return;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    end_with_input(), grow(NULL);
}

static void confine(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    plugin_path = argv[argc - 1];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Under Yama, only an ancestor could attach otherwise. */
    if (is_case("grow")) end_with_input(), grow(NULL);
    if (is_case("churn")) end_with_input(), churn(NULL);
    if (is_case("threads")) work_in_threads();
    if (is_case("spin")) spin();
    if (is_case("wait")) wait_in(argv[2]);
    if (is_case("write")) write_much();
    if (is_case("handler"))
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wait_in_handler}, NULL), raise(SIGUSR1);
    if (is_case("loading")) block_the_loader();
    if (is_case("plugin")) grow_in_plugin();
    if (is_case("cache")) serve_beside(turn_over, false);
    if (is_case("grow-in-request")) serve_beside(grow, true);
    if (is_case("exit")) grow_until_exit();
    if (is_case("unseen")) free_unseen();
    if (is_case("fork")) fork_on_request();
    if (is_case("exec")) say("ready"), await_line(), execl(argv[0], argv[0], "idle", NULL);
    if (is_case("confined")) confine();
    if (is_case("private")) prctl(PR_SET_DUMPABLE, 0);
    if (is_case("idle") || is_case("confined") || is_case("private")) say("ready");
    while (await_line()) continue;
    return 0;
}
