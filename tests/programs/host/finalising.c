/* finalising reuse|unmap: poses as Python 3.11, and does away with a daemon thread's state just as the agent
 * has asked for it. Python itself leaves only nanoseconds for that. Link it with -rdynamic. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STATE_BYTES = 4096 };

static atomic_bool is_finalising, has_been_asked;
static __thread void *volatile own_state;

char PyCode_Type;
const char *Py_GetVersion(void) { return "3.11.0"; }
int PyCode_Addr2Line(const void *code, int offset) { return 1; }
int _Py_IsFinalizing(void) { return is_finalising; }

void *PyGILState_GetThisThreadState(void) {
    if (!own_state) return NULL;
    has_been_asked = true;
    while (!is_finalising) usleep(1000);
    usleep(100000);
    return own_state;
}

static void *run_daemon(void *state) {
    own_state = state;
    void *volatile block = malloc(1000);
    own_state = NULL;
    free(block);
    return NULL;
}

int main(int argc, char **argv) {
    void *state = mmap(NULL, STATE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t daemon;
    alarm(20);
    if (argc != 2 || pthread_create(&daemon, NULL, run_daemon, state) != 0) return 1;
    while (!has_been_asked) usleep(1000);
    is_finalising = true;
    if (strcmp(argv[1], "unmap") == 0)
        munmap(state, STATE_BYTES);
    else
        memset(state, 0xa5, STATE_BYTES);
    return pthread_join(daemon, NULL);
}
