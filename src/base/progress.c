#include "base/progress.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"

enum { QUIET_SECONDS = 2, LINE_COLUMNS = 50 };

static const char *_Atomic current_stage;
static bool has_ticker;
static pthread_t ticker;
static sem_t ended;

static void *tick(void *unused) {
    struct timespec due;
    clock_gettime(CLOCK_REALTIME, &due);
    int seconds = QUIET_SECONDS;
    for (due.tv_sec += seconds; sem_timedwait(&ended, &due) != 0; due.tv_sec++) {
        char line[LINE_COLUMNS + 1];
        snprintf(line, sizeof line, "culeak: %s, %d s", current_stage, seconds++);
        fprintf(stderr, "%-*s\r", LINE_COLUMNS, line);
    }
    if (seconds > QUIET_SECONDS) fprintf(stderr, "%*s\r", LINE_COLUMNS, "");
    return NULL;
}

void progress_show(const char *stage) {
    current_stage = stage;
    if (has_ticker || !isatty(STDERR_FILENO)) return;
    /* The program's signals must still reach the thread that passes them on. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sem_init(&ended, 0, 0);
    has_ticker = pthread_create(&ticker, NULL, tick, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_end(void) {
    if (!has_ticker) return;
    sem_post(&ended);
    pthread_join(ticker, NULL);
    has_ticker = false;
}
