# nvcc, named on the command line, compiles one kernel.
# Valgrind finds 190 B definitely lost in nvcc itself, so it may fail.
# needs: nvcc
# run => entries=5 'says=exit 0'
set -e
echo '__global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }' > scale.cu
exec "$CULEAK" -o capture.db --error-exitcode=99 nvcc -c scale.cu
