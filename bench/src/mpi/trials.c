/* The trials of `rank/collective.rs` and `rank/overlap.rs`, step for step, and two of
 * `rank/link.rs` as sends. Those files say why. */

#include "rank.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { WORDS_64K = 1 << 13, WORDS_1M = 1 << 17 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double start_together(const struct context *context) {
    meet(context);
    return now();
}

/* Private memory, in which word i is first + i * step. */
static uint64_t *filled(size_t words, uint64_t first, uint64_t step) {
    uint64_t *buffer = malloc(words * sizeof *buffer);
    require(buffer != NULL, "out of memory");
    for (size_t at = 0; at < words; at++) {
        buffer[at] = first + at * step;
    }
    return buffer;
}

static uint64_t *pattern_on(const struct context *context, int sender, size_t words) {
    return context->rank == sender ? filled(words, context->pattern, 1) : filled(words, 0, 0);
}

static void check_pattern(const struct context *context, const uint64_t *buffer, size_t words) {
    for (size_t at = 0; at < words; at++) {
        require(buffer[at] == context->pattern + at, "wrong data from a transfer");
    }
}

static void check_sums(const struct context *context, const uint64_t *terms, const uint64_t *sums,
                       size_t words) {
    uint64_t rank = context->rank, ranks = context->ranks;
    for (size_t at = 0; at < words; at++) {
        uint64_t wanted = (terms[at] - rank) * ranks + ranks * (ranks - 1) / 2;
        require(sums[at] == wanted, "wrong data from an allreduce");
    }
}

static double time_barriers(const struct context *context, uint64_t count, MPI_Comm comm) {
    double began = start_together(context);
    for (uint64_t number = 1; number < count; number++) {
        MPI_Barrier(comm);
    }
    context->seats[context->rank].note = context->pattern;
    MPI_Barrier(comm);
    double seconds = now() - began;
    for (int rank = 0; rank < context->ranks; rank++) {
        require(context->seats[rank].note == context->pattern, "a barrier ended early");
    }
    return seconds;
}

static double barrier(struct context *context, uint64_t count, size_t words) {
    (void)words;
    return time_barriers(context, count, MPI_COMM_WORLD);
}

static double team_barrier(struct context *context, uint64_t count, size_t words) {
    (void)words;
    return time_barriers(context, count, context->team);
}

static double broadcast(struct context *context, uint64_t count, size_t words) {
    uint64_t *buffer = pattern_on(context, 0, words);
    double began = start_together(context);
    for (uint64_t number = 0; number < count; number++) {
        int root = (context->ranks - (int)(number % context->ranks)) % context->ranks;
        buffer[words - 1] += context->rank == root;
        MPI_Bcast(buffer, words, MPI_UINT64_T, root, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = now() - began;
    buffer[words - 1] -= count;
    check_pattern(context, buffer, words);
    free(buffer);
    return seconds;
}

static double all_reduce(struct context *context, uint64_t count, size_t words) {
    uint64_t *terms = filled(words, context->pattern + context->rank, 1);
    uint64_t *sums = filled(words, UINT64_MAX, 0);
    double began = start_together(context);
    for (uint64_t number = 0; number < count; number++) {
        terms[words - 1]++;
        MPI_Allreduce(terms, sums, words, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = now() - began;
    check_sums(context, terms, sums, words);
    free(terms);
    free(sums);
    return seconds;
}

static double away(struct context *context, uint64_t count, size_t words) {
    (void)count;
    uint64_t term = context->pattern + context->rank, sum = UINT64_MAX;
    MPI_Request request;
    MPI_Comm team;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -context->rank, &team);
    meet(context);
    for (int rank = 1; context->rank == 0 && rank < context->ranks; rank++) {
        while (context->seats[rank].note != context->pattern) {
            sched_yield();
        }
    }
    double began = now();
    MPI_Iallreduce(&term, &sum, words, MPI_UINT64_T, MPI_SUM, team, &request);
    if (context->rank != 0) {
        context->seats[context->rank].note = context->pattern;
        struct timespec left = {ABSENCE_MS / 1000, ABSENCE_MS % 1000 * 1000000L};
        while (nanosleep(&left, &left) != 0) {
        }
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    double seconds = now() - began;
    MPI_Comm_free(&team);
    check_sums(context, &term, &sum, words);
    return seconds;
}

static double computation(uint64_t steps) {
    static volatile uint64_t kept = 1;
    double began = now();
    uint64_t state = kept;
    while (steps-- > 0) {
        state = (state ^ state >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    }
    kept = state;
    return now() - began;
}

/* A broadcast from rank 1, beside so many steps of computation. */
static double transfer(uint64_t *buffer, size_t words, uint64_t steps) {
    MPI_Request request;
    double began = now();
    MPI_Ibcast(buffer, words, MPI_UINT64_T, 1, MPI_COMM_WORLD, &request);
    computation(steps);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return now() - began;
}

static int ascending(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double median(double times[REPEATS]) {
    qsort(times, REPEATS, sizeof *times, ascending);
    return times[REPEATS / 2];
}

static double exposed(struct context *context, uint64_t *buffer, size_t words) {
    double communicating[REPEATS], computing[REPEATS], both[REPEATS], *times = context->times;
    for (int at = 0; at < REPEATS; at++) {
        computing[at] = computation(PROBE);
        communicating[at] = transfer(buffer, words, 0);
    }
    uint64_t steps = PROBE * COVER * median(communicating) / median(computing);
    for (int at = 0; at < REPEATS; at++) {
        computation(steps);
        communicating[at] = transfer(buffer, words, 0);
        computing[at] = computation(steps);
        both[at] = transfer(buffer, words, steps);
    }
    times[0] = median(communicating);
    times[1] = median(computing);
    times[2] = median(both);
    double share = (times[2] - times[1]) / (times[0] < times[2] ? times[0] : times[2]);
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

static double overlap(struct context *context, uint64_t count, size_t words) {
    (void)count;
    uint64_t *buffer = pattern_on(context, 1, words);
    meet(context);
    double cost = context->rank == 0 ? exposed(context, buffer, words) : 0;
    for (int number = 0; context->rank != 0 && number < 3 * REPEATS; number++) {
        transfer(buffer, words, 0);
    }
    check_pattern(context, buffer, words);
    free(buffer);
    return cost;
}

static double ping_pong(struct context *context, uint64_t count, size_t words) {
    uint64_t *payload = filled(words, context->pattern, 1), *inbox = filled(words, 0, 0);
    double began = start_together(context);
    for (uint64_t number = 0; number < count; number++) {
        payload[words - 1] = context->pattern + number;
        for (int sender = 0; sender < 2; sender++) {
            if (context->rank == sender) {
                MPI_Send(payload, words, MPI_UINT64_T, !sender, 0, MPI_COMM_WORLD);
            } else {
                MPI_Recv(inbox, words, MPI_UINT64_T, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                require(inbox[words - 1] == payload[words - 1], "wrong data from a send");
            }
        }
    }
    double seconds = now() - began;
    check_pattern(context, inbox, words - 1);
    free(payload);
    free(inbox);
    return seconds;
}

/* Windows of sends to one buffer, as in OSU's benchmark. The barrier says that all have landed. */
static double bandwidth(struct context *context, uint64_t count, size_t words) {
    enum { WINDOW = 64 };
    MPI_Request requests[WINDOW];
    uint64_t *buffer = pattern_on(context, 0, words);
    double began = start_together(context);
    for (uint64_t first = 0; first < count; first += WINDOW) {
        int window = count - first < WINDOW ? count - first : WINDOW;
        for (int at = 0; at < window; at++) {
            if (context->rank == 0) {
                MPI_Isend(buffer, words, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD, &requests[at]);
            } else {
                MPI_Irecv(buffer, words, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, &requests[at]);
            }
        }
        MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = now() - began;
    check_pattern(context, buffer, words);
    free(buffer);
    return seconds;
}

const struct trial TRIALS[] = {
    {"ping-pong", ping_pong, 1},
    {"bandwidth", bandwidth, WORDS_1M},
    {"barrier", barrier, 0},
    {"team-barrier", team_barrier, 0},
    {"broadcast-8", broadcast, 1},
    {"broadcast-64k", broadcast, WORDS_64K},
    {"broadcast-1m", broadcast, WORDS_1M},
    {"allreduce-8", all_reduce, 1},
    {"allreduce-64k", all_reduce, WORDS_64K},
    {"allreduce-1m", all_reduce, WORDS_1M},
    {"away-allreduce", away, 1},
    {"overlap-broadcast", overlap, WORDS_1M},
    {NULL, NULL, 0},
};
