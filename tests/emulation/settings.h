/* tests/targets.py defines these for each run. The defaults let a tool read the sources alone. */
#pragma once

#ifndef EMULATOR
#define EMULATOR "qemu-aarch64" /* The words of its command line. */
#define GUEST_ROOT "/usr/aarch64-linux-gnu"
#define GUEST_SHIM "./guest_shim.so"
#define HOST_SHIM "./host_shim.so"
#define LAUNCHER "./launch"
#define PAGE_BYTES 65536
#define STACK_BYTES (8 << 20)
#endif
