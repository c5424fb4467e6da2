/* The driver's own thread. It runs the program's callbacks, and is still running at exit. */
#include <pthread.h>
#include <semaphore.h>

#include "driver.h"

__thread bool on_worker_thread;

static sem_t posted, finished;
static CUhostFn job;
static void *job_data;

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) continue;
}

static void *serve(void *unused) {
    on_worker_thread = true;
    pthread_setname_np(pthread_self(), "cuda-EvtHandlr");
    for (;;) {
        wait_for(&posted);
        job(job_data);
        job_data = NULL;
        sem_post(&finished);
    }
    return NULL;
}

void worker_start(void) {
    sem_init(&posted, 0, 0);
    sem_init(&finished, 0, 0);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, NULL) != 0) abort();
}

/* Waiting under the lock is safe, since the worker's own calls are refused before they take it. */
void worker_run(CUhostFn function, void *data) {
    job = function;
    job_data = data;
    sem_post(&posted);
    wait_for(&finished);
}
