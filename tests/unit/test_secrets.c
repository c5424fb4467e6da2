/* What is taken for a secret in a command line. A | stands for the end of an argument. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* The project has a function of that name. */
#include "base/arena.h"
#include "catalog/secrets.h"

static void swap(char *text, size_t length, char from, char to) {
    for (size_t i = 0; i < length; i++)
        if (text[i] == from) text[i] = to;
}

static void test_secrets_and_their_likes(void **state) {
    static const char *const cases[][2] = {
        {"app|--password=a b|x|", "app|--password=***|x|"},
        {"app|--api-key|a b|x|", "app|--api-key|***|x|"},
        {"app|--hf_token|t|-Ddb.Password=p|", "app|--hf_token|***|-Ddb.Password=***|"},
        {"env|AWS_SECRET_ACCESS_KEY=a;b|app|", "env|AWS_SECRET_ACCESS_KEY=***|app|"},
        {"sh|-c|TOKEN=abc ./app --secret 'a b' c; d|", "sh|-c|TOKEN=*** ./app --secret '***' c; d|"},
        {"sh|-ec|TOKEN=abc ./app|", "sh|-ec|TOKEN=*** ./app|"},
        {"curl|-H|Authorization: Bearer abc|", "curl|-H|Authorization: ***|"},
        {"sh|-c|curl -H 'Authorization: Bearer abc' x|", "sh|-c|curl -H 'Authorization: Bearer ***' x|"},
        {"app|pg://me:p@ss@db/x?token=abc&n=1|", "app|pg://me:***@db/x?token=***&n=1|"},
        {"app|{\"password\": \"a b\", \"n\": 1}|", "app|{\"password\": \"***\", \"n\": 1}|"},
        {"login|hf_NotARealOneNotARealOne|", "login|***|"},
        {"app|--max-tokens|100|--tokenizer=gpt2|--token-file|f|", NULL},
        {"app|--no-password|input|--password|-v|secret|x|--token|", NULL},
        {"app|hf_weights_of_last_week|pg://db:5432/x@y|--password=|", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char given[200], shown[200] = "";
        size_t length = strlen(cases[i][0]);
        memcpy(given, cases[i][0], length + 1);
        swap(given, length, '|', '\0');
        swap(shown, secrets_hide(shown, sizeof shown - 1, given, length), '\0', '|');
        assert_string_equal(shown, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void test_what_does_not_fit_is_left_out(void **state) {
    char shown[] = "............";
    assert_int_equal(secrets_hide(shown, 10, "--token=a", sizeof "--token=a" - 1), 10);
    assert_string_equal(shown, "--token=**..");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_secrets_and_their_likes),
                                       cmocka_unit_test(test_what_does_not_fit_is_left_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
