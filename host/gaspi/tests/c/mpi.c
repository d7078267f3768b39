/* After MPI_Init, a rank has MPI's number: in GASNet if built with its flags, or else in GASPI. */

#include <mpi.h>
#include <stdio.h>

#ifdef GASNET_PAR
#include <gasnetex.h>

static int agrees(int rank, int ranks) {
    gex_Client_t client;
    gex_EP_t endpoint;
    gex_TM_t team;
    return gex_Client_Init(&client, &endpoint, &team, "MIXED", NULL, NULL, 0) == GASNET_OK &&
           (int)gex_TM_QueryRank(team) == rank && (int)gex_TM_QuerySize(team) == ranks;
}
#else
#include <GASPI.h>

static int agrees(int rank, int ranks) {
    gaspi_rank_t own, count;
    return !gaspi_proc_init(GASPI_BLOCK) && !gaspi_proc_rank(&own) && !gaspi_proc_num(&count) &&
           !gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK) && !gaspi_proc_term(GASPI_BLOCK) &&
           own == rank && count == ranks;
}
#endif

int main(void) {
    int rank, ranks, all;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int own = agrees(rank, ranks);
    MPI_Allreduce(&own, &all, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    MPI_Finalize();
    printf("%d the end\n", rank);
    return !all;
}
