/* Sequences whose hashes are equal still get identities, and places in a map, of their own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* The project has a function of that name. */

#include "base/identity.h"
#include "base/keys.h"

static void test_an_identity_is_the_hash_where_that_is_free(void **state) {
    (void)state;
    char text[] = "main";
    uint64_t first = identity_with_text(0, text);
    text[0] = 'r';
    assert_int_equal(first, hash_text(0, "main"));
    assert_int_equal(identity_with_text(0, "main"), first);
    assert_int_equal(IDENTITY_WITH(first, 7, 8), hash_number(hash_number(first, 7), 8));
    assert_int_equal(identity_with_text(first, NULL), identity_with_text(first, ""));
    assert_int_equal(identity_with_numbers(first, NULL, 0), first);
}

static void test_equal_hashes_are_told_apart(void **state) {
    (void)state;
    uint64_t f = identity_with_text(0, "f"), g = identity_with_text(0, "g"), cancelling = f ^ g;
    assert_int_equal(hash_number(f, 0), hash_number(g, cancelling));
    uint64_t first = IDENTITY_WITH(f, 0), second = IDENTITY_WITH(g, cancelling);
    assert_int_not_equal(first, second);
    assert_int_equal(IDENTITY_WITH(g, cancelling), second);
    assert_int_equal(IDENTITY_WITH(f, 0), first);
}

static void test_a_map_tells_them_apart_too(void **state) {
    (void)state;
    SCRATCH_ARENA(arena);
    struct map map = {0};
    /* A key's hash starts from its size. */
    uint64_t cancelling = hash_number(16, 1) ^ hash_number(16, 2);
    *map_at_key(&arena, &map, KEY_OF(1, 0)) = 10;
    assert_int_not_equal(map_get(&map, hash_number(hash_number(16, 2), cancelling)), 0);
    assert_int_equal(map_get_key(&map, KEY_OF(2, cancelling)), 0);
    *map_at_key(&arena, &map, KEY_OF(2, cancelling)) = 20;
    assert_int_equal(map_get_key(&map, KEY_OF(1, 0)), 10);
    assert_int_equal(map_get_key(&map, KEY_OF(2, cancelling)), 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_an_identity_is_the_hash_where_that_is_free),
                                       cmocka_unit_test(test_equal_hashes_are_told_apart),
                                       cmocka_unit_test(test_a_map_tells_them_apart_too)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
