# Two ranks on this machine add a number.
# needs: mpicc ompi_info
# run => passes entries=5
cat > reduce.c <<'C'
#include <mpi.h>
int main(int argc, char **argv) {
    int one = 1, sum;
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 100; i++) MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
C
mpicc -g reduce.c
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
exec "$CULEAK" -o capture.db --error-exitcode=99 mpirun --oversubscribe -n 2 ./a.out
