// 1,000 threads are never joined, and keep their stacks.
// run => fails here entries=1 'first=1,000 threads'
#include <pthread.h>
static void *work(void *unused) { return NULL; }
int main(void) {
    for (int i = 0; i < 1000; i++) {
        pthread_t t;
        pthread_create(&t, NULL, work, NULL); // HERE
    }
}
