/* The calls of NVIDIA's driver. A failure ends the probe. */
#pragma once

void driver_load(void);

/* Call it after a cycle, since some of them need cuInit. */
void driver_output_versions(void);

void driver_init(void);
void driver_create_and_destroy_context(void);
void driver_launch_and_reset(void);
