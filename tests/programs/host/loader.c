/* loader keep|idle|unload TIMES FUNCTION LIBRARY...: loads each library and calls a function of it, or none
 * for `-`. A kept library's calls are marked as cycles; `idle` keeps it too, and then waits. */
#include <dlfcn.h>

#include "culeak.h"
#include "host.h"

static NOINLINE void user_callback(void) { use(malloc(77)); }

static NOINLINE void visit(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    if (strcmp(name, "-") != 0) {
        void (*function)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(library, name);
        REQUIRE(function);
        function(user_callback);
    }
    if (is_case("idle")) return;
    if (is_case("keep")) {
        culeak_mark("call");
        return;
    }
    REQUIRE(dlclose(library) == 0);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc > 4);
    for (int round = atoi(argv[2]); round > 0; round--)
        for (int i = 4; i < argc; i++) visit(argv[i], argv[3]);
    if (is_case("idle")) sleep(1);
    return 0;
}
