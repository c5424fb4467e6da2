/* A process's memory by culeak's count, beside the system's or NVML's. */
#pragma once

#include "model/capture.h"
#include "model/report.h"

struct memory_figures memory_figures_of(const struct process *process, bool of_gpu);
