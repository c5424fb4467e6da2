/* Keeps one block by a pointer into its middle, and prints the offset. */
#define _GLIBCXX_USE_CXX11_ABI 0 /* The old std::string points past a header. */
#include <new>
#include <string>

#include "host.h"

void *volatile cursor;
alignas(std::string) char string_storage[sizeof(std::string)];

struct Element {
    int values[3];
    ~Element() { use(this); }
};

struct First {
    virtual ~First() = default;
    long value = 0;
};

struct Second {
    virtual ~Second() = default;
};

struct Both : First, Second {};

struct Link {
    Link *next, *previous;
};

static NOINLINE size_t make_block() {
    if (is_case("new-array")) {
        cursor = new Element[7]();
        return 8;
    }
    if (is_case("base-class")) {
        cursor = static_cast<Second *>(new Both);
        return sizeof(First);
    }
    if (is_case("std-string")) {
        use(new (string_storage) std::string(100, 'x'));
        return 24;
    }
    char *block = static_cast<char *>(use(calloc(1, 208)));
    size_t offset = 13;
    if (is_case("length-prefix") || is_case("wrong-length")) {
        *reinterpret_cast<size_t *>(block) = is_case("length-prefix") ? 200 : 199;
        offset = 8;
    }
    if (is_case("list-node") || is_case("unlinked-node")) offset = 40;
    if (is_case("list-node")) {
        auto *link = reinterpret_cast<Link *>(block + offset);
        *link = {link, link};
    }
    if (is_case("aligned")) offset = 64 - (uintptr_t)block % 64;
    cursor = use(block + offset);
    return offset;
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    printf("%zu\n", make_block());
    return 0;
}
