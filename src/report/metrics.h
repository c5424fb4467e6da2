/* A report as gauges in Prometheus's text format, for a collector of text files. */
#pragma once

#include <stdio.h>

#include "model/report.h"

void report_write_metrics(FILE *file, const struct report *report);
