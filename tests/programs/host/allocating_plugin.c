/* A library that allocates as it is loaded and unloaded. With WAITING set, it does so on a thread and waits.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *allocate(void *unused) {
    void *volatile block = malloc(8);
    free(block);
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    return NULL;
}

__attribute__((constructor)) static void on_load(void) {
    pthread_t thread;
    if (getenv("WAITING") && pthread_create(&thread, NULL, allocate, NULL) == 0)
        pthread_join(thread, NULL);
    else
        allocate(NULL);
}

__attribute__((destructor)) static void on_unload(void) { allocate(NULL); }
