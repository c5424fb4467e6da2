/* What a module's file name tells the agent, beyond its maker. Safe anywhere. */
#pragma once

#include <stdbool.h>

bool module_name_is_driver(const char *path);
bool module_name_is_foreign_calls(const char *path);
