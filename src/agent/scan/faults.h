/* Lets the scan survive unreadable pages. Only for the scanning thread, with the others stopped. */
#pragma once

#include <stdbool.h>

void faults_begin(void);
void faults_end(void);

/* Calls `function`, and returns false if it was abandoned at a fault. May be nested. */
bool faults_try(void (*function)(void *), void *argument);
