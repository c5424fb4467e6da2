#include "cli/options.h"

int main(int argc, char **argv) {
    static int (*const commands[])(struct options *) = {
#define X(identifier, name, operands, summary) command_##name,
        COMMAND_TABLE(X)
#undef X
    };
    struct options options;
    int status = !options_parse(&options, argc, argv) ? STATUS_CULEAK_FAILED
                 : options.is_answered                ? 0
                                                      : commands[options.command](&options);
    options_deinit(&options);
    return status;
}
