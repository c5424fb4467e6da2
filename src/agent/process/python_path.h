/* Puts culeak's Python package on the interpreter's path, by answering its getenv. The variable itself stays
 * as it was, so scripts that test it, give it a default or replace it work as they do alone. */
#pragma once

void python_path_init(void);
