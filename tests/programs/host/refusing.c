/* refusing mappings|ioctl|fallocate PROGRAM...: runs the program on a kernel that refuses that. */
#include "refusals.h"

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc > 2);
    if (is_case("mappings")) refuse_agents_mappings();
    if (is_case("ioctl")) refuse(SYS_ioctl, 0, 0, ENOTTY);
    if (is_case("fallocate")) refuse(SYS_fallocate, 0, 0, EOPNOTSUPP);
    execvp(argv[2], argv + 2);
    return 127;
}
