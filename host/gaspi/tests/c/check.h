/* What the files of the test client share. */
#ifndef CHECK_H
#define CHECK_H

#include <GASPI_Ext.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition, 0))
#define GIVES(code, call) expect(__FILE__, __LINE__, #call, code, call)
#define OK(call) GIVES(GASPI_SUCCESS, call)
/* Repeats a call for as long as it times out. */
#define REPEAT(call)                                                    \
    for (gaspi_return_t code_ = GASPI_TIMEOUT; code_ == GASPI_TIMEOUT;) \
        if ((code_ = (call)) != GASPI_TIMEOUT) OK(code_)
/* What a call with one output gives. */
#define GET(type, call, ...) ({ type out_; OK(call(__VA_ARGS__ __VA_OPT__(, ) &out_)); out_; })
#define NUMBER(...) GET(gaspi_number_t, __VA_ARGS__)
#define EACH(i, end) for (size_t i = 0; i < (size_t)(end); i++)
#define RUN(test) (announce(#test), test(), barrier())

#define ALL GASPI_GROUP_ALL
#define BLOCK GASPI_BLOCK

/* Every rank has segment MAIN. Tests that make others delete them. */
enum { MOST_RANKS = 4, MAIN = 0, SIZE = 1 << 20, HALF = SIZE / 2 };

/* The ranks form a ring, so each one's memory has a single writer. */
extern gaspi_rank_t me, ranks, next, previous;
extern char *here;

__attribute__((noreturn)) void fail(const char *file, int line, const char *what, int code);
void expect(const char *file, int line, const char *call, gaspi_return_t wanted, gaspi_return_t got);
/* Tells the driver what this rank is about to do. */
void announce(const char *step);
void join(gaspi_timeout_t timeout);
void barrier(void);
/* Waits for a notification, clears it and gives its value. */
gaspi_notification_t take(gaspi_segment_id_t segment, gaspi_notification_id_t id);
void signal_to(gaspi_rank_t rank, gaspi_notification_id_t id);
/* A committed group of the ranks whose bits are set. */
gaspi_group_t group_of(unsigned bits);
void fill(void *start, size_t len, size_t seed);
bool holds(const void *start, size_t len, size_t seed);

void test_before_start(void), test_job(void), test_segments(void), test_transfers(void);
void test_messages(void), test_collectives(void), test_refusals(void), test_timeouts(void);
void test_statistics(void), test_threads(void);
void job_settings(void), job_loss(void), job_kill(void), job_departure(void), job_late(const char *);
void job_unreceived(void), job_exit(void), job_stopped(void), job_foreign(void), job_failure(void);

#endif
