// OpenMP smooths an image, with a scratch row for each thread. Its threads are still there at exit.
// link: -fopenmp
// run => passes clear entries=5
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 1024 };

int main(void) {
    float(*image)[SIDE] = calloc(SIDE, sizeof *image);
    if (!image) return 1;
    image[SIDE / 2][SIDE / 2] = 1000;
    for (int pass = 0; pass < 100; pass++) {
#pragma omp parallel num_threads(3)
        {
            float *row = malloc(sizeof *image);
#pragma omp for
            for (int y = 0; y < SIDE; y++) {
                memcpy(row, image[y], sizeof *image);
                for (int x = 1; x < SIDE - 1; x++) image[y][x] = (row[x - 1] + row[x] + row[x + 1]) / 3;
            }
            free(row);
        }
    }
    printf("%g\n", image[SIDE / 2][SIDE / 2]);
    free(image);
}
