/* culeak-probe.exe: repeats the driver's calls on Windows, and writes what each cycle left on the heap. It
 * judges nothing: `culeak explain` reads its output. See docs/windows.md. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "probe/windows/driver.h"
#include "probe/windows/output.h"

/* With fewer cycles, a warm-up can't be told from growth. */
enum { FEWEST_CYCLES = 10, DEFAULT_CYCLES = 20, MOST_CYCLES = 1000000 };

typedef void cycle_function(void);

static cycle_function *cycle_named(const char *name) {
    if (!strcmp(name, "init")) return driver_init;
    if (!strcmp(name, "context")) return driver_create_and_destroy_context;
    return strcmp(name, "reset") ? NULL : driver_launch_and_reset;
}

/* 0 if the words are wrong. */
static long cycles_in(int count, char **words) {
    const char *text = count == 2 && !strcmp(words[0], "--cycles") ? words[1]
                       : count == 1 && !strncmp(words[0], "--cycles=", strlen("--cycles="))
                           ? strchr(words[0], '=') + 1
                           : "";
    char *end;
    long cycles = count ? strtol(text, &end, 10) : DEFAULT_CYCLES;
    return (count && *end) || cycles < FEWEST_CYCLES || cycles > MOST_CYCLES ? 0 : cycles;
}

/* GetVersionEx gives an old version to a program that has no manifest. */
static void output_system(void) {
    HMODULE ntdll = GetModuleHandleA("ntdll.dll");
    LONG(WINAPI * get_version)(OSVERSIONINFOW *) = (void *)GetProcAddress(ntdll, "RtlGetVersion");
    OSVERSIONINFOW version = {.dwOSVersionInfoSize = sizeof version};
    get_version(&version);
    output_line("system Windows %lu.%lu.%lu%s", version.dwMajorVersion, version.dwMinorVersion,
                version.dwBuildNumber, GetProcAddress(ntdll, "wine_get_version") ? " (Wine)" : "");
}

static int64_t now_microseconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (int64_t)((double)ticks.QuadPart * 1e6 / (double)per_second.QuadPart);
}

static void take_census(struct sample *sample) {
    if (!census_take(sample->totals))
        output_failure("a heap could not be walked (error %lu)", GetLastError());
}

static void run(cycle_function *run_cycle, long cycles) {
    /* These are not on the heap that they measure. */
    static struct sample before, samples[WINDOWS_PROBE_SAMPLES];
    long step = (cycles + WINDOWS_PROBE_SAMPLES - 1) / WINDOWS_PROBE_SAMPLES;
    size_t count = 0;
    take_census(&before);
    int64_t start = now_microseconds();
    driver_load();
    driver_init();
    driver_output_versions();
    for (long cycle = 1; cycle <= cycles; cycle++) {
        run_cycle();
        if ((cycles - cycle) % step) continue;
        samples[count].cycle = cycle;
        samples[count].microseconds = now_microseconds() - start;
        take_census(&samples[count++]);
    }
    output_samples(samples, count, before.totals[0]);
}

int main(int argc, char **argv) {
    cycle_function *run_cycle = argc > 1 ? cycle_named(argv[1]) : NULL;
    long cycles = run_cycle ? cycles_in(argc - 2, argv + 2) : 0;
    if (!cycles) {
        bool is_asked = argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "/?"));
        fprintf(is_asked ? stdout : stderr,
                "Usage: culeak-probe.exe NAME [--cycles N] > probe.log\n"
                "NAME is one of: " WINDOWS_PROBE_NAMES ". N is from %d to %d, and %d by default.\n"
                "Then, on Linux: culeak explain probe.log\n",
                FEWEST_CYCLES, MOST_CYCLES, DEFAULT_CYCLES);
        return is_asked ? 0 : PROBE_CANNOT_RUN;
    }
    output_line("probe %s for %ld cycles, version " CULEAK_VERSION, argv[1], cycles);
    output_system();
    run(run_cycle, cycles);
    return 0;
}
