/* The test client. Its first argument names a job. */
#include <stdio.h>

#include "check.h"

gaspi_rank_t me, ranks, next, previous;
char *here;

void fail(const char *file, int line, const char *what, int code) {
    fprintf(stderr, "rank %d: %s:%d: %s (%d)\n", me, file, line, what, code);
    exit(1);
}

void expect(const char *file, int line, const char *call, gaspi_return_t wanted, gaspi_return_t got) {
    if (got != wanted) fail(file, line, call, got);
}

void announce(const char *step) {
    printf("%d %s\n", me, step);
    fflush(stdout);
}

void join(gaspi_timeout_t timeout) {
    REPEAT(gaspi_proc_init(timeout));
    me = GET(gaspi_rank_t, gaspi_proc_rank);
    ranks = GET(gaspi_rank_t, gaspi_proc_num);
    CHECK(me < ranks && ranks <= MOST_RANKS);
    next = (me + 1) % ranks;
    previous = (me + ranks - 1) % ranks;
    OK(gaspi_segment_create(MAIN, SIZE, ALL, BLOCK, GASPI_MEM_INITIALIZED));
    here = GET(gaspi_pointer_t, gaspi_segment_ptr, MAIN);
}

void barrier(void) { OK(gaspi_barrier(ALL, BLOCK)); }

gaspi_notification_t take(gaspi_segment_id_t segment, gaspi_notification_id_t id) {
    gaspi_notification_id_t found;
    OK(gaspi_notify_waitsome(segment, id, 1, &found, BLOCK));
    CHECK(found == id);
    return GET(gaspi_notification_t, gaspi_notify_reset, segment, id);
}

void signal_to(gaspi_rank_t rank, gaspi_notification_id_t id) {
    OK(gaspi_notify(MAIN, rank, id, 1, 7, BLOCK));
    OK(gaspi_wait(7, BLOCK));
}

gaspi_group_t group_of(unsigned bits) {
    gaspi_group_t group = GET(gaspi_group_t, gaspi_group_create);
    for (int rank = ranks - 1; rank >= 0; rank--)
        if (bits >> rank & 1) OK(gaspi_group_add(group, rank));
    OK(gaspi_group_commit(group, BLOCK));
    return group;
}

static char byte(size_t index, size_t seed) { return (char)(index * 7 + index / 251 + seed * 31); }

void fill(void *start, size_t len, size_t seed) {
    EACH(i, len) ((char *)start)[i] = byte(i, seed);
}

bool holds(const void *start, size_t len, size_t seed) {
    EACH(i, len) if (((const char *)start)[i] != byte(i, seed)) return false;
    return true;
}

static void job_common(void) {
    test_before_start();
    join(BLOCK);
    test_job();
    test_refusals();
    test_segments();
    test_transfers();
    test_messages();
    test_collectives();
    test_timeouts();
    test_threads();
    test_statistics();
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    if (!strcmp(argv[1], "common")) job_common();
    if (!strcmp(argv[1], "settings")) job_settings();
    if (!strcmp(argv[1], "loss")) job_loss();
    if (!strcmp(argv[1], "kill")) job_kill();
    if (!strcmp(argv[1], "failure")) job_failure();
    if (!strcmp(argv[1], "departure")) job_departure();
    if (!strcmp(argv[1], "unreceived")) job_unreceived();
    if (!strcmp(argv[1], "exit")) job_exit();
    if (!strcmp(argv[1], "stopped")) job_stopped();
    if (!strcmp(argv[1], "foreign")) job_foreign();
    if (!strcmp(argv[1], "late")) job_late(argv[2]);
    REPEAT(gaspi_proc_term(me % 2 ? GASPI_TEST : BLOCK));
    CHECK(NUMBER(gaspi_initialized) == 0);
    GIVES(GASPI_ERR_NOINIT, gaspi_barrier(ALL, BLOCK));
    GIVES(GASPI_ERR_NOINIT, gaspi_proc_term(BLOCK));
    announce("the end");
    return 0;
}
