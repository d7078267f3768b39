/* An Open MPI rank, whose arguments are the CPUs to use.
 *
 * Rank 0 reads `TRIAL WARM-UP COUNT [BYTES]` from each line of stdin, runs it with the others, and
 * prints the total cost, then any times behind it. A failed MPI call ends the job by itself. */

#define _GNU_SOURCE
#include "rank.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MOST_RANKS = 64, QUIT = -1 };

struct order {
    int trial;
    uint64_t warm_up, count;
    size_t bytes;
};

struct board {
    /* A rank that waits in MPI spins, so between turns they wait here. */
    pthread_barrier_t bed;
    struct order order;
    struct seat seats[MOST_RANKS];
};

void require(int good, const char *problem) {
    if (!good) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

void meet(const struct context *context) {
    uint64_t meeting = ++context->seats[context->rank].meetings;
    for (int rank = 0; rank < context->ranks; rank++) {
        while (context->seats[rank].meetings < meeting) {
            int found;
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            sched_yield();
        }
    }
}

/* As Hydrant's launcher does: a CPU for each rank if there are enough, or else all for all. */
static void pin(const struct context *context, int count, char **cpus) {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (int at = 0; at < count; at++) {
        if (context->ranks > count || at == context->rank) {
            CPU_SET(atoi(cpus[at]), &mask);
        }
    }
    require(sched_setaffinity(0, sizeof mask, &mask) == 0, "cannot pin a rank");
}

static struct board *share_board(const struct context *context) {
    require(context->ranks <= MOST_RANKS, "there are too many ranks");
    /* Every rank makes one, and all use rank 0's. */
    int place[2] = {getpid(), memfd_create("board", 0)};
    require(ftruncate(place[1], sizeof(struct board)) == 0, "cannot make the board");
    MPI_Bcast(place, 2, MPI_INT, 0, MPI_COMM_WORLD);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", place[0], place[1]);
    struct board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    require(board != MAP_FAILED, "cannot map the board");
    if (context->rank == 0) {
        pthread_barrierattr_t shared;
        pthread_barrierattr_init(&shared);
        pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
        pthread_barrier_init(&board->bed, &shared, context->ranks);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return board;
}

static struct order read_order(void) {
    struct order order = {.trial = QUIT};
    char line[256], name[64];
    if (fgets(line, sizeof line, stdin) == NULL) {
        return order;
    }
    int fields = sscanf(line, "%63s %" SCNu64 " %" SCNu64 " %zu", name, &order.warm_up,
                        &order.count, &order.bytes);
    require(fields >= 3 && order.count > 0, "expected a trial, a warm-up and a count");
    require(order.bytes % 8 == 0 && order.bytes <= 1 << 20, "a size is whole words, up to 1 MiB");
    for (order.trial = 0; strcmp(TRIALS[order.trial].name, name) != 0; order.trial++) {
        require(TRIALS[order.trial + 1].name != NULL, "there is no such trial");
    }
    return order;
}

static double run(struct context *context, struct order order, uint64_t count) {
    const struct trial *trial = &TRIALS[order.trial];
    context->pattern += UINT64_C(1) << 40;
    double cost = trial->run(context, count, order.bytes > 0 ? order.bytes / 8 : trial->words);
    /* Nobody may be checking its data when the next order comes, or another job's turn. */
    meet(context);
    return cost;
}

int main(int argc, char **argv) {
    /* A killed mpirun would leave its ranks behind. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    MPI_Init(&argc, &argv);
    struct context context = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &context.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &context.ranks);
    pin(&context, argc - 1, argv + 1);
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &context.team);
    struct board *board = share_board(&context);
    context.seats = board->seats;
    meet(&context);
    for (;;) {
        if (context.rank == 0) {
            board->order = read_order();
        }
        pthread_barrier_wait(&board->bed);
        struct order order = board->order;
        if (order.trial == QUIT) {
            return MPI_Finalize();
        }
        if (order.warm_up > 0) {
            run(&context, order, order.warm_up);
        }
        context.times[0] = 0;
        double cost = run(&context, order, order.count);
        if (context.rank == 0) {
            printf("%e", cost);
            for (int at = 0; at < 3 && context.times[0] > 0; at++) {
                printf(" %e", context.times[at]);
            }
            printf("\n");
            fflush(stdout);
        }
    }
}
