/* Jobs in which the last rank dies or leaves early. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static void only_dead(int dead) {
    gaspi_state_t states[MOST_RANKS];
    OK(gaspi_state_vec_get(states));
    EACH(rank, ranks) CHECK(states[rank] == ((int)rank == dead));
}

/* The victim goes only once the others need nothing more from it. */
static gaspi_rank_t prepare(void) {
    join(BLOCK);
    gaspi_rank_t victim = ranks - 1;
    OK(gaspi_segment_alloc(1, 8, 0));
    EACH(rank, ranks) OK(gaspi_segment_register(1, rank, BLOCK));
    barrier();
    return victim;
}

static void release(gaspi_rank_t victim) {
    if (me == victim) EACH(rank, victim) take(MAIN, rank);
    /* Its wait may already find the victim gone. */
    else OK(gaspi_notify(MAIN, victim, me, 1, 6, BLOCK));
}

static void carry_on(gaspi_rank_t victim) {
    gaspi_group_t survivors = group_of((1u << victim) - 1);
    int count = 1;
    OK(gaspi_segment_create(2, 8, survivors, BLOCK, 0));
    OK(gaspi_write_notify(MAIN, 0, (me + 1) % victim, 2, 0, 8, 0, 1, 0, BLOCK));
    take(2, 0);
    OK(gaspi_wait(0, BLOCK));
    OK(gaspi_allreduce(&count, &count, 1, GASPI_OP_SUM, GASPI_TYPE_INT, survivors, BLOCK));
    CHECK(count == victim);
}

void job_loss(void) {
    gaspi_rank_t victim = prepare();
    gaspi_group_t everybody = group_of(~0u);
    gaspi_atomic_value_t old;
    release(victim);
    if (me == victim) raise(SIGKILL);
    GIVES(GASPI_ERROR, gaspi_barrier(everybody, BLOCK));
    only_dead(victim);
    GIVES(GASPI_ERROR, gaspi_barrier(ALL, BLOCK));
    GIVES(GASPI_ERROR, gaspi_proc_ping(victim, BLOCK));
    GIVES(GASPI_ERROR, gaspi_atomic_fetch_add(MAIN, 0, victim, 1, &old, BLOCK));
    GIVES(GASPI_ERROR, gaspi_passive_send(MAIN, 0, victim, 1, BLOCK));
    GIVES(GASPI_ERROR, gaspi_segment_create(2, 8, everybody, BLOCK, 0));
    OK(gaspi_group_delete(everybody));
    /* A post succeeds, its wait fails once, and other queues know nothing of it. */
    EACH(kind, 5) {
        if (kind == 0) OK(gaspi_write(MAIN, 0, victim, MAIN, 0, 8, 1, BLOCK));
        if (kind == 1) OK(gaspi_write_notify(MAIN, 0, victim, MAIN, 0, HALF, 0, 1, 1, BLOCK));
        if (kind == 2) OK(gaspi_read(MAIN, 0, victim, MAIN, 0, 8, 1, BLOCK));
        if (kind == 3) OK(gaspi_notify(MAIN, victim, 0, 1, 1, BLOCK));
        /* This segment has been registered, but never looked up. */
        if (kind == 4) OK(gaspi_write(MAIN, 0, victim, 1, 0, 8, 1, BLOCK));
        OK(gaspi_wait(0, BLOCK));
        GIVES(GASPI_ERROR, gaspi_wait(1, BLOCK));
        CHECK(NUMBER(gaspi_queue_size, 1) == 0);
        OK(gaspi_wait(1, BLOCK));
    }
    OK(gaspi_write(MAIN, 0, victim, MAIN, 0, 8, 1, BLOCK));
    OK(gaspi_queue_purge(1, BLOCK));
    OK(gaspi_wait(1, BLOCK));
    carry_on(victim);
}

/* The victim comes last to a barrier and exits, so news of its death races with the rest of that. */
void job_failure(void) {
    gaspi_rank_t victim = prepare();
    release(victim);
    barrier();
    if (me == victim) exit(3);
    GIVES(GASPI_ERROR, gaspi_barrier(ALL, BLOCK));
    only_dead(victim);
}

void job_kill(void) {
    gaspi_rank_t victim = prepare();
    if (me == victim) {
        EACH(rank, victim) take(MAIN, rank);
        OK(gaspi_notify(MAIN, 0, 0, 1, 0, BLOCK));
        for (take(MAIN, 100);;) pause();
    }
    release(victim);
    if (me == 0) take(MAIN, 0);
    if (me == 0) EACH(again, 2) REPEAT(gaspi_proc_kill(victim, GASPI_TEST));
    while (me != 0 && gaspi_proc_ping(victim, BLOCK) == GASPI_SUCCESS) gaspi_delay();
    only_dead(victim);
    carry_on(victim);
}

/* What it posted last arrives with no wait, and it is no failure. */
void job_departure(void) {
    gaspi_rank_t leaver = prepare();
    release(leaver);
    if (me == leaver) {
        fill(here, HALF, 5);
        EACH(rank, leaver) OK(gaspi_write_notify(MAIN, 0, rank, MAIN, HALF, HALF, 9, 1, 0, BLOCK));
        return;
    }
    take(MAIN, 9);
    CHECK(holds(here + HALF, HALF, 5));
    GIVES(GASPI_ERROR, gaspi_barrier(ALL, BLOCK));
    EACH(segment, 2) {
        OK(gaspi_write(MAIN, 0, leaver, segment, 0, 8, 0, BLOCK));
        OK(gaspi_write_notify(MAIN, 0, leaver, segment, 0, 8, 0, 1, 0, BLOCK));
        OK(gaspi_notify(segment, leaver, 0, 1, 0, BLOCK));
        OK(gaspi_wait(0, BLOCK));
    }
    only_dead(-1);
    carry_on(leaver);
}

/* Each rank leaves with a message that the next will never take. Only some purge it. */
void job_unreceived(void) {
    join(BLOCK);
    GIVES(GASPI_TIMEOUT, gaspi_passive_send(MAIN, 0, next, 8, 1));
    if (me == 0) OK(gaspi_passive_queue_purge(BLOCK));
    barrier();
    OK(gaspi_proc_term(BLOCK));
    announce("the end");
    exit(0);
}

static void last_words(void) {
    if (me != 0) return;
    fill(here, HALF, 6);
    for (int rank = 1; rank < ranks; rank++)
        OK(gaspi_write_notify(MAIN, 0, rank, MAIN, HALF, HALF, 9, 1, 0, BLOCK));
    announce("the end");
}

static void *receive_for_ever(void *unused) {
    gaspi_rank_t sender;
    OK(gaspi_passive_receive(MAIN, HALF, &sender, 1, BLOCK));
    return unused;
}

static int is_child;

/* A child lacks the library's threads, so a leak checker would take their memory for lost. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void) { return is_child; }

/* Rank 0 exits with no gaspi_proc_term, while a thread is in a call. Its exit handler can still
 * post, although it is older than the library's, and the exit of a child means nothing. */
void job_exit(void) {
    pthread_t receiver;
    int status;
    CHECK(!atexit(last_words));
    join(BLOCK);
    if (me == 1) {
        pid_t child = fork();
        is_child = child == 0;
        if (is_child) exit(0);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    if (me == 0) CHECK(!pthread_create(&receiver, NULL, receive_for_ever, NULL));
    barrier();
    if (me == 0) {
        for (int rank = 1; rank < ranks; rank++) take(MAIN, rank);
        exit(0);
    }
    signal_to(0, me);
    take(MAIN, 9);
    CHECK(holds(here + HALF, HALF, 6));
    GIVES(GASPI_ERROR, gaspi_barrier(ALL, BLOCK));
    only_dead(-1);
}
