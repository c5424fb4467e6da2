/* Tells the pytest plugin whether a test may have left anything, so that most tests need no scan. */
#pragma once

#include "agent/python/api.h"

python_function watch_sites;
