/* The little of MPI that a rank in Rust needs. */

#include <mpi.h>
#include <stddef.h>

int start(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

/* Counts the ranks by talking to them. */
int stop(void) {
    int one = 1, ranks;
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return ranks;
}
