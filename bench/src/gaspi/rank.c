/* A rank of any GASPI, with the `notify` trial of `rank/link.rs`.
 *
 * Two ranks pass a word back and forth with `gaspi_write_notify`, and check it. Rank 0 prints the
 * seconds that one round trip took. */

#define _POSIX_C_SOURCE 200809L

#include <GASPI.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SEGMENT = 0, QUEUE = 0, SLOT = 0 };
/* The round trips between two waits for the queue, and two looks at the clock. GPI-2 charges two
 * entries of the queue for each. */
enum { BATCH = 64 };
/* The notification that ends the job. Any other is the number of a round trip. */
static const gaspi_notification_t QUIT = UINT32_MAX;
static const double WARM_UP_SECONDS = 0.02, TIMED_SECONDS = 0.1;

/* The segment: an inbox, then a source for each round trip of a batch. */
static uint64_t *words;
static gaspi_rank_t rank;

static void require(int good, const char *problem) {
    if (!good) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

#define MUST(call) require((call) == GASPI_SUCCESS, #call " failed")

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static uint64_t word_of(gaspi_notification_t number) {
    return number * UINT64_C(0x9e3779b97f4a7c15);
}

static void give(gaspi_notification_t number) {
    size_t at = 1 + number % BATCH;
    words[at] = word_of(number);
    MUST(gaspi_write_notify(SEGMENT, at * sizeof *words, !rank, SEGMENT, 0, sizeof *words, SLOT,
                            number, QUEUE, GASPI_BLOCK));
    if (number % BATCH == 0) {
        MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
    }
}

static gaspi_notification_t take(void) {
    gaspi_notification_id_t slot;
    gaspi_notification_t number;
    MUST(gaspi_notify_waitsome(SEGMENT, SLOT, 1, &slot, GASPI_BLOCK));
    MUST(gaspi_notify_reset(SEGMENT, slot, &number));
    require(words[0] == word_of(number), "wrong data beside a notification");
    return number;
}

/* Makes round trips for so many seconds, and returns the cost of one. */
static double lead(double seconds) {
    static gaspi_notification_t number;
    gaspi_notification_t first = number;
    double began = now(), spent;
    do {
        for (int trip = 0; trip < BATCH; trip++) {
            give(++number);
            require(take() == number, "a wrong notification");
        }
    } while ((spent = now() - began) < seconds);
    return spent / (number - first);
}

int main(void) {
    gaspi_rank_t ranks;
    gaspi_pointer_t start;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    require(ranks == 2, "this needs 2 ranks");
    MUST(gaspi_segment_create(SEGMENT, (1 + BATCH) * sizeof *words, GASPI_GROUP_ALL, GASPI_BLOCK,
                              GASPI_MEM_INITIALIZED));
    MUST(gaspi_segment_ptr(SEGMENT, &start));
    words = start;
    if (rank == 0) {
        lead(WARM_UP_SECONDS);
        printf("%e\n", lead(TIMED_SECONDS));
        give(QUIT);
    } else {
        for (gaspi_notification_t number; (number = take()) != QUIT;) {
            give(number);
        }
    }
    MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return EXIT_SUCCESS;
}
