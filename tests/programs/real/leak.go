// Loses C memory, and ends with the status that it is given.
package main

/*
#include <stdlib.h>
static void *volatile kept;
__attribute__((noinline)) static void lose(void) { void *volatile block = malloc(1000); block = 0; }
__attribute__((noinline)) static void keep(void) { kept = malloc(500); }
*/
import "C"
import "os"

func main() {
	for i := 0; i < 100; i++ {
		C.lose()
	}
	C.keep()
	if len(os.Args) > 1 {
		os.Exit(7)
	}
}
