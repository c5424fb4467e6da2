/* As a library, it starts a thread that reads before the agent's constructor has run. As a program, it
 * cancels that thread. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

void stop_reader(void);

#ifdef AS_LIBRARY
static pthread_t reader;
static int ends[2];

static void *read_for_ever(void *unused) {
    for (char byte; read(ends[0], &byte, 1) > 0;) continue;
    return unused;
}

__attribute__((constructor)) static void start_reader(void) {
    if (pipe(ends) == 0 && pthread_create(&reader, NULL, read_for_ever, NULL) == 0) usleep(50000);
}

void stop_reader(void) {
    pthread_cancel(reader);
    pthread_join(reader, NULL);
}
#else
int main(void) {
    stop_reader();
    puts("ok");
}
#endif
