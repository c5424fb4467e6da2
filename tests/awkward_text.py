"""A leaking program whose function, file, source line, argument and cycle all hold markup and bad bytes."""

import os

# Valid in a file name: no slash and no NUL.
NAME = b"<img src=x onerror=alert(1)>&amp;]]>'```[a](b){0}%s\x1b[31m\x01\xff\xef\xbf\xbf\xc3\xa9"
TEXT = b'</script><!--<script>"\n```\n# heading\r' + NAME
PRINTABLE = "<img src=x onerror=alert(1)>&amp;]]>'```[a](b){0}%s"

PLACEHOLDER = b"f" * len(TEXT)
SOURCE = b"""#include <culeak.h>
#include "host/host.h"

NOINLINE void %s(void) {
    drop(malloc(1000)); /* </script>%s */
}

int main(int argc, char **argv) {
    for (int i = 0; i < 12; i++) {
        %s();
        culeak_mark(argv[1]);
    }
    scrub_stack();
}
""" % (PLACEHOLDER, NAME, PLACEHOLDER)


def record(culeak, build):
    """Runs the program, and returns its capture."""
    source = culeak.folder / os.fsdecode(NAME + b".c")
    source.write_bytes(SOURCE)
    program = culeak.folder / os.fsdecode(NAME)
    # No compiler takes such a function name, so it is put into the binary afterwards.
    program.write_bytes(build(source, "-w", name="awkward").read_bytes().replace(PLACEHOLDER, TEXT))
    program.chmod(0o755)
    culeak.run("-o", "awkward.db", program, os.fsdecode(TEXT)).one(verdict="leak")
    return culeak.folder / "awkward.db"
