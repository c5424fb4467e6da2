/* Matching a word against a list of words and prefixes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* The project has a function of that name. */
#include "base/arena.h"

static void test_words_and_prefixes(void **state) {
    static const struct {
        const char *word, *words;
        bool matches;
    } cases[] = {
        {"free", "malloc free", true},
        {"free", "free malloc", true},
        {"fre", "free", false},
        {"freed", "free", false},
        {"freed", "malloc free*", true},
        {"free", "free* malloc", true},
        {"fre", "free*", false},
        {"operator*=", "operator* free", true},
        {"operator new", "operator*", true},
        {"a*b", "a*b", true},
        {"axb", "a*b", false},
        {"malloc free", "malloc free", false},
        {"", "malloc free", false},
        {"free", "", false},
        {NULL, "*", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(text_is_one_of(cases[i].word, cases[i].words), cases[i].matches);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_words_and_prefixes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
