/* Start-up, settings, limits, clocks and texts. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define REFUSES(member, value)                         \
    do {                                               \
        gaspi_config_t wrong = config;                 \
        wrong.member = value;                          \
        GIVES(GASPI_ERR_CONFIG, gaspi_config_set(wrong)); \
    } while (0)

void test_before_start(void) {
    gaspi_config_t config = GET(gaspi_config_t, gaspi_config_get);
    CHECK(config.logger == 1 && config.sn_port == 12121 && config.sn_timeout == 30000);
    CHECK(config.network == GASPI_ETHERNET && config.dev_config.params.ib.netdev_id == -1);
    CHECK(config.passive_queue_size_max == 1024 && config.allreduce_buf_size == 2040);
    CHECK(config.build_infrastructure == GASPI_TOPOLOGY_STATIC && !config.user_defined);
    REFUSES(sn_port, 80);
    REFUSES(queue_num, 17);
    REFUSES(queue_size_max, 4097);
    REFUSES(segment_max, 256);
    REFUSES(transfer_size_max, (1UL << 30) + 1);
    REFUSES(passive_transfer_size_max, 65536);
    REFUSES(rw_list_elem_max, 0);
    OK(gaspi_config_set(config));
    CHECK(NUMBER(gaspi_initialized) == 0);
    GIVES(GASPI_ERR_NOINIT, gaspi_proc_rank(&me));
    GIVES(GASPI_ERR_NOINIT, gaspi_write(0, 0, 0, 0, 0, 1, 0, BLOCK));
}

static void limits(void) {
    CHECK(NUMBER(gaspi_group_max) == 32 && NUMBER(gaspi_segment_max) == 255);
    CHECK(NUMBER(gaspi_queue_num) == 8 && NUMBER(gaspi_queue_max) == 16);
    CHECK(NUMBER(gaspi_queue_size_max) == 1024 && NUMBER(gaspi_notification_num) == 65536);
    CHECK(NUMBER(gaspi_allreduce_elem_max) == 255 && NUMBER(gaspi_rw_list_elem_max) == 255);
    CHECK(NUMBER(gaspi_build_infrastructure) == 1 && NUMBER(gaspi_initialized) == 1);
    CHECK(GET(gaspi_size_t, gaspi_transfer_size_min) == 0);
    CHECK(GET(gaspi_size_t, gaspi_passive_transfer_size_min) == 1);
    CHECK(GET(gaspi_size_t, gaspi_passive_transfer_size_max) == 65535);
    CHECK(GET(gaspi_size_t, gaspi_allreduce_buf_size) == 2040);
    CHECK(GET(gaspi_atomic_value_t, gaspi_atomic_max) == ~0UL);
    CHECK(GET(gaspi_network_t, gaspi_network_type) == GASPI_ETHERNET);
}

static void health(void) {
    gaspi_state_t states[MOST_RANKS + 1];
    memset(states, 9, sizeof states);
    OK(gaspi_state_vec_get(states));
    EACH(rank, ranks) {
        CHECK(states[rank] == GASPI_STATE_HEALTHY);
        OK(gaspi_proc_ping(rank, BLOCK));
        OK(gaspi_disconnect(rank, BLOCK));
        OK(gaspi_connect(rank, BLOCK));
    }
    CHECK(states[ranks] == 0x09090909);
    CHECK(GET(gaspi_rank_t, gaspi_proc_local_rank) < GET(gaspi_rank_t, gaspi_proc_local_num));
    gaspi_uchar socket;
    GIVES(GASPI_ERR_ENV, gaspi_numa_socket(&socket));
    GIVES(GASPI_ERROR, gaspi_set_socket_affinity(255));
}

static void clocks(void) {
    /* The outer interval holds the inner, which holds the frequency's own measurement. */
    gaspi_time_t start = GET(gaspi_time_t, gaspi_time_get);
    gaspi_cycles_t ticks = GET(gaspi_cycles_t, gaspi_time_ticks);
    float megahertz = GET(float, gaspi_cpu_frequency);
    double inner = (GET(gaspi_cycles_t, gaspi_time_ticks) - ticks) / megahertz / 1000;
    CHECK(inner > 9 && inner < 1.1 * (GET(gaspi_time_t, gaspi_time_get) - start));
    gaspi_delay();
}

static void texts(void) {
    for (int code = -2; code < 31; code++) {
        char *copy = GET(gaspi_string_t, gaspi_print_error, code);
        CHECK(*copy && !strcmp(copy, gaspi_error_str(code)));
        free(copy);
    }
    OK(gaspi_pcontrol(NULL));
}

void test_job(void) {
    RUN(limits);
    RUN(health);
    RUN(clocks);
    RUN(texts);
}

static gaspi_return_t add(void *left, void *right, void *sum, void *context, gaspi_number_t count,
                          gaspi_size_t size, gaspi_timeout_t timeout) {
    (void)context, (void)size, (void)timeout;
    EACH(i, count) ((long *)sum)[i] = ((long *)left)[i] + ((long *)right)[i];
    return GASPI_SUCCESS;
}

/* Limits that are raised and lowered. */
void job_settings(void) {
    enum { MANY = 100000, SLOTS = 131072 };
    gaspi_config_t config = GET(gaspi_config_t, gaspi_config_get);
    config.queue_size_max = 4, config.segment_max = 2, config.group_max = 2;
    config.transfer_size_max = 100, config.rw_list_elem_max = 2;
    config.notification_num = SLOTS, config.allreduce_elem_max = MANY;
    config.build_infrastructure = GASPI_TOPOLOGY_NONE;
    OK(gaspi_config_set(config));
    join(BLOCK);
    GIVES(GASPI_ERR_INV_SEG, gaspi_segment_alloc(2, 8, 0));
    OK(gaspi_segment_create(1, 8, ALL, BLOCK, 0));
    gaspi_segment_id_t id;
    GIVES(GASPI_ERR_MANY_SEG, gaspi_segment_avail_local(&id));
    GIVES(GASPI_ERR_INV_COMMSIZE, gaspi_write(MAIN, 0, next, MAIN, 0, 101, 0, BLOCK));
    gaspi_group_t group = group_of(~0u), other;
    GIVES(GASPI_ERR_MANY_GRP, gaspi_group_create(&other));

    EACH(i, 4) OK(gaspi_notify(i / 2, next, i % 2 * (SLOTS - 1), 1 + i, 0, BLOCK));
    GIVES(GASPI_QUEUE_FULL, gaspi_notify(MAIN, next, 1, 1, 0, BLOCK));
    EACH(i, 4) CHECK(take(i / 2, i % 2 * (SLOTS - 1)) == 1 + i);

    static long in[MANY], out[MANY];
    EACH(i, MANY) in[i] = i + me;
    OK(gaspi_allreduce(in, out, MANY, GASPI_OP_MAX, GASPI_TYPE_LONG, group, BLOCK));
    EACH(i, MANY) CHECK(out[i] == (long)i + ranks - 1);
    OK(gaspi_allreduce_user(in, out, MANY, sizeof *in, add, NULL, group, BLOCK));
    EACH(i, MANY) CHECK(out[i] == (long)i * ranks + ranks * (ranks - 1) / 2);
}

/* Rank 1 calls only once rank 0 has timed out, which it learns through a named pipe. */
void job_late(const char *pipe) {
    bool is_first = !strcmp(getenv("GASPI_RANK"), "0");
    if (is_first) GIVES(GASPI_TIMEOUT, gaspi_proc_init(10));
    FILE *meeting = fopen(pipe, is_first ? "w" : "r");
    CHECK(meeting && !fclose(meeting));
    join(is_first ? BLOCK : 1);
    barrier();
}

/* Another launcher has started it as one of several ranks. */
void job_foreign(void) {
    GIVES(GASPI_ERR_ENV, gaspi_proc_init(BLOCK));
    CHECK(NUMBER(gaspi_initialized) == 0);
    exit(3);
}
