/* The sentence that says when a GPU will be full. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* The project has a function of that name. */
#include "report/phrases.h"

static void test_forecasts(void **state) {
    static const struct {
        int device;
        double seconds;
        const char *sentence;
    } cases[] = {
        {1, 840, "At this rate GPU 1 is full in about 14 min."},
        {0, 1, "At this rate GPU 0 is full in about 1.0 s."},
        {0, 0.01, "At this rate GPU 0 is full within a second."},
        {-1, 30, "At this rate a GPU is full in about 30.0 s."},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct entry entry = {.filling_device = cases[i].device, .seconds_until_full = cases[i].seconds};
        assert_string_equal(phrase_forecast(&arena, &entry), cases[i].sentence);
    }
    assert_null(phrase_forecast(&arena, &(struct entry){.seconds_until_full = -1}));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_forecasts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
