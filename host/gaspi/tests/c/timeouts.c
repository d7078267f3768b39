/* Calls that time out and go on. The others hold back until rank 0 has timed out. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "check.h"

#define LATE(call, meanwhile)                                            \
    do {                                                                 \
        gaspi_timeout_t timeout = GASPI_TEST;                            \
        if (me == 0) {                                                   \
            for (; timeout < 3; timeout++) GIVES(GASPI_TIMEOUT, call);   \
            meanwhile;                                                   \
            for (int rank = 1; rank < ranks; rank++) signal_to(rank, 9); \
        } else {                                                         \
            take(MAIN, 9);                                               \
        }                                                                \
        timeout = me % 2 ? BLOCK : GASPI_TEST;                           \
        REPEAT(call);                                                    \
    } while (0)

static void on(gaspi_group_t group) {
    int in = 1, out = 0;
    /* The second would end at once if the repeats of the first had counted. */
    EACH(again, 2)
    LATE(gaspi_barrier(group, timeout),
         GIVES(GASPI_ERR_ACTIVE_COLL, gaspi_allreduce(&in, &out, 1, 0, 0, group, BLOCK)));
    /* The input is that of the first call. */
    LATE(gaspi_allreduce(&in, &out, 1, GASPI_OP_SUM, GASPI_TYPE_INT, group, timeout), in = 100);
    CHECK(out == ranks);
    LATE(gaspi_segment_create(1, 8 + me, group, timeout, 0), (void)0);
    CHECK(GET(gaspi_size_t, gaspi_segment_size, 1, next) == 8u + next);
    LATE(gaspi_segment_use(2, here, 8, group, timeout, 0), (void)0);
    OK(gaspi_segment_delete(1));
    OK(gaspi_segment_delete(2));
}

static void resumed(void) {
    gaspi_group_t group = GET(gaspi_group_t, gaspi_group_create);
    EACH(rank, ranks) OK(gaspi_group_add(group, rank));
    LATE(gaspi_group_commit(group, timeout), (void)0);
    on(ALL);
    on(group);
    OK(gaspi_group_delete(group));
}

/* A group can be deleted with a reduction that will never finish. */
static void given_up(void) {
    gaspi_group_t group = group_of(~0u);
    int number = 1;
    if (me == 0) GIVES(GASPI_TIMEOUT, gaspi_allreduce(&number, &number, 1, 0, 0, group, 1));
    barrier();
    OK(gaspi_group_delete(group));
    group = group_of(~0u);
    OK(gaspi_allreduce(&number, &number, 1, GASPI_OP_SUM, GASPI_TYPE_INT, group, BLOCK));
    CHECK(number == ranks);
    OK(gaspi_group_delete(group));
}

void test_timeouts(void) {
    if (ranks == 1) return;
    RUN(resumed);
    RUN(given_up);
}

static void stop(pid_t process) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    CHECK(!kill(process, SIGSTOP));
    while (state != 'T') {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1 && !fclose(file));
    }
}

/* Across a network, a post to a rank that is stopped times out once the transport is full. It takes
 * no entry, and its repeat goes through. */
void job_stopped(void) {
    enum { QUEUES = 7, DEPTH = 1024, LEN = 4096 };
    join(BLOCK);
    pid_t *pids = (pid_t *)here;
    pids[0] = getpid();
    fill(here + LEN, LEN, me);
    barrier();
    if (me == 0) {
        OK(gaspi_read(MAIN, sizeof *pids, 1, MAIN, 0, sizeof *pids, 0, BLOCK));
        OK(gaspi_wait(0, BLOCK));
        stop(pids[1]);
        gaspi_return_t code;
        unsigned posted = 0;
        while (!(code = gaspi_write(MAIN, LEN, 1, MAIN, HALF, LEN, posted / DEPTH, GASPI_TEST)))
            CHECK(++posted < QUEUES * DEPTH);
        gaspi_number_t size = NUMBER(gaspi_queue_size, posted / DEPTH);
        CHECK(!kill(pids[1], SIGCONT));
        CHECK(code == GASPI_TIMEOUT && size == posted % DEPTH);
        REPEAT(gaspi_write(MAIN, LEN, 1, MAIN, HALF + LEN, LEN, posted / DEPTH, GASPI_TEST));
        EACH(queue, QUEUES) OK(gaspi_wait(queue, BLOCK));
        signal_to(1, 0);
    } else if (me == 1) {
        take(MAIN, 0);
        CHECK(holds(here + HALF, LEN, 0) && holds(here + HALF + LEN, LEN, 0));
    }
    barrier();
}
