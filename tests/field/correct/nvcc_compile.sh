# nvcc, named on the command line, compiles one kernel.
# Valgrind finds 190 B definitely lost in nvcc itself.
# needs: nvcc
# run => passes entries=5
set -e
echo '__global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }' > scale.cu
exec "$CULEAK" -o capture.db --error-exitcode=99 nvcc -c scale.cu
