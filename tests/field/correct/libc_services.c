// Threads come and go, and use parts of libc that keep state: locales, time zones, iconv, regex and dlopen.
// link: -ldl
// run => passes clear entries=5
#include <dlfcn.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_key_t buffer_key;

static void *stamp(void *unused) {
    char *buffer = malloc(256);
    pthread_setspecific(buffer_key, buffer);
    time_t now = time(NULL);
    struct tm parts;
    strftime(buffer, 256, "%F %T %Z", localtime_r(&now, &parts));
    regex_t date;
    if (regcomp(&date, "^[0-9]{4}(-[0-9]{2}){2} ", REG_EXTENDED) || regexec(&date, buffer, 0, NULL, 0))
        abort();
    regfree(&date);
    return unused;
}

int main(void) {
    setlocale(LC_ALL, "C.UTF-8");
    setenv("TZ", "UTC", 1);
    pthread_key_create(&buffer_key, free);
    for (int round = 0; round < 100; round++) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, stamp, NULL);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
        if (converter != (iconv_t)-1) iconv_close(converter);
        void *library = dlopen(round % 2 ? "libm.so.6" : "libabsent.so", RTLD_NOW);
        if (library) dlclose(library);
    }
    puts("done");
}
