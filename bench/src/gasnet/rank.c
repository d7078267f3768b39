/* A rank of any GASNet-EX, with the trials of `rank/link.rs`, step for step.
 *
 *     gasnet-rank [--apart] [CPU...]
 *
 * Rank 0 reads `TRIAL WARM-UP COUNT [BYTES]` from each line of stdin, runs it with the others, and
 * prints the seconds that COUNT operations took. `--apart` refuses ranks that GASNet joins by
 * memory. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif

#include <gasnetex.h>

#include <gasnet_coll.h>

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RANKS = 64, QUIT = -1 };
/* The words of a large put, and those that small puts go round. */
enum { WORDS = 1 << 17, TABLE = 4096 };
/* The specification promises no more operations than this between two syncs. */
enum { IN_FLIGHT = 65535 };
enum { ECHO = GEX_AM_INDEX_BASE, BACK, COUNT, LANDED };

struct order {
    int trial;
    uint64_t warm_up, count;
    size_t bytes;
};

/* What one rank writes. */
struct seat {
    _Alignas(128) _Atomic uint64_t meetings;
    _Alignas(128) _Atomic uint64_t note;
    uint64_t *segment;
};

/* Memory shared behind GASNet's back, so that orders and meetings are no part of the traffic. */
static struct board {
    /* A rank that waits in GASNet spins, so between turns they wait here. */
    pthread_barrier_t bed;
    struct order order;
    struct seat seats[MOST_RANKS];
} *board;

static gex_TM_t team;
static gex_Rank_t rank, ranks;
/* Word i of this turn's data is pattern + i. */
static uint64_t pattern;
static uint64_t *source;
/* The messages that this rank has handled in this turn, and the sum of their arguments. */
static uint64_t messages, sum;

static void require(int good, const char *problem) {
    if (!good) {
        fprintf(stderr, "%s\n", problem);
        gasnet_exit(EXIT_FAILURE);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int all_came(uint64_t meeting) {
    for (gex_Rank_t other = 0; other < ranks; other++) {
        if (board->seats[other].meetings < meeting) {
            return 0;
        }
    }
    return 1;
}

/* Waits for every rank, in the library as an application would. */
static void gather(void) {
    uint64_t meeting = ++board->seats[rank].meetings;
    GASNET_BLOCKUNTIL(all_came(meeting));
}

/* Waits for every rank without sleeping, so that all leave together. */
static void meet(void) {
    uint64_t meeting = ++board->seats[rank].meetings;
    while (!all_came(meeting)) {
        gasnet_AMPoll();
        sched_yield();
    }
}

static double start_together(void) {
    meet();
    return now();
}

/* Stops the clock, then serves the others until they have stopped theirs. */
static double stop(double began) {
    double seconds = now() - began;
    gather();
    return seconds;
}

static void on_echo(gex_Token_t token, gex_AM_Arg_t number) {
    gex_AM_ReplyShort1(token, BACK, 0, number);
}

static void on_number(gex_Token_t token, gex_AM_Arg_t number) {
    (void)token;
    messages++;
    sum += (uint32_t)number;
}

static void on_landed(gex_Token_t token, void *payload, size_t bytes, gex_AM_Arg_t number) {
    (void)payload, (void)bytes;
    on_number(token, number);
}

/* Fills the source with as many words as this turn's order asks for, or else with `usual`. */
static size_t fill_source(size_t usual) {
    size_t words = board->order.bytes > 0 ? board->order.bytes / sizeof *source : usual;
    for (size_t at = 0; at < words; at++) {
        source[at] = pattern + at;
    }
    return words;
}

static void check_numbers(uint64_t count) {
    require(messages == count && sum == count * (count - 1) / 2, "wrong data in messages");
}

static double round_trip(uint64_t count) {
    double began = start_together();
    if (rank == 0) {
        for (uint64_t number = 0; number < count; number++) {
            gex_AM_RequestShort1(team, 1, ECHO, 0, (gex_AM_Arg_t)number);
            GASNET_BLOCKUNTIL(messages > number);
        }
        check_numbers(count);
    }
    return stop(began);
}

static double ping_pong(uint64_t count) {
    size_t last = fill_source(1) - 1, bytes = (last + 1) * sizeof *source;
    require(ranks == 2 && bytes <= gex_AM_LUBRequestLong(), "this needs a pair, and fewer bytes");
    uint64_t *outbox = board->seats[!rank].segment, *inbox = board->seats[rank].segment;
    double began = start_together();
    for (uint64_t number = 0; number < count; number++) {
        source[last] = pattern + number;
        for (gex_Rank_t sender = 0; sender < 2; sender++) {
            if (rank == sender) {
                gex_AM_RequestLong1(team, !rank, LANDED, source, bytes, outbox, GEX_EVENT_NOW, 0,
                                    (gex_AM_Arg_t)number);
            } else {
                GASNET_BLOCKUNTIL(messages > number);
                require(inbox[last] == source[last], "wrong data from a Long");
            }
        }
    }
    double seconds = stop(began);
    check_numbers(count);
    require(memcmp(inbox, source, bytes) == 0, "wrong data from a Long");
    return seconds;
}

static double am_rate(uint64_t count) {
    double began = start_together();
    if (rank == 0) {
        for (uint64_t number = 0; number < count; number++) {
            gex_AM_RequestShort1(team, 1, COUNT, 0, (gex_AM_Arg_t)number);
        }
        /* A message tells its sender nothing, so rank 1 says when it has them all. */
        GASNET_BLOCKUNTIL(messages > 0);
    } else if (rank == 1) {
        GASNET_BLOCKUNTIL(messages >= count);
        gex_AM_RequestShort1(team, 0, COUNT, 0, 0);
        check_numbers(count);
    }
    return stop(began);
}

static uint64_t end_of_batch(uint64_t first, uint64_t count) {
    return count - first < IN_FLIGHT ? count : first + IN_FLIGHT;
}

static double put_rate(uint64_t count) {
    /* Copies, which an inlined put's store cannot be taken to change. */
    const gex_TM_t to = team;
    uint64_t *const table = board->seats[1].segment, first = pattern;
    double began = start_together();
    for (uint64_t number = 0; rank == 0 && number < count;) {
        for (uint64_t end = end_of_batch(number, count); number < end; number++) {
            gex_RMA_PutNBIVal(to, 1, table + number % TABLE, first + number, sizeof *table, 0);
        }
        gex_NBI_Wait(GEX_EC_PUT, 0);
    }
    double seconds = stop(began);
    /* Puts land in no promised order, so a place may hold any that was aimed at it. */
    for (uint64_t at = 0; rank == 1 && at < count && at < TABLE; at++) {
        uint64_t number = table[at] - first;
        require(number < count && number % TABLE == at, "wrong data from small puts");
    }
    return seconds;
}

static double bandwidth(uint64_t count) {
    uint64_t *target = board->seats[1].segment;
    size_t words = fill_source(WORDS);
    double began = start_together();
    for (uint64_t number = 0; rank == 0 && number < count;) {
        for (uint64_t end = end_of_batch(number, count); number < end; number++) {
            gex_RMA_PutNBI(team, 1, target, source, words * sizeof *source, GEX_EVENT_DEFER, 0);
        }
        gex_NBI_Wait(GEX_EC_PUT, 0);
    }
    double seconds = stop(began);
    for (size_t at = 0; rank == 1 && at < words; at++) {
        require(target[at] == pattern + at, "wrong data from a large put");
    }
    return seconds;
}

/* The job's barrier. Only the last is checked, since a check costs as much as a barrier. */
static double barrier(uint64_t count) {
    double began = start_together();
    for (uint64_t number = 1; number <= count; number++) {
        if (number == count) {
            board->seats[rank].note = pattern;
        }
        require(gasnet_barrier(0, GASNET_BARRIERFLAG_UNNAMED) == GASNET_OK, "a barrier failed");
    }
    double seconds = now() - began;
    for (gex_Rank_t other = 0; other < ranks; other++) {
        require(board->seats[other].note == pattern, "a barrier ended early");
    }
    return seconds;
}

static const struct trial {
    const char *name;
    /* Does so many operations. Rank 0 returns their total cost. */
    double (*run)(uint64_t count);
} TRIALS[] = {
    {"round-trip", round_trip}, {"am-rate", am_rate}, {"put-rate", put_rate},
    {"bandwidth", bandwidth},   {"barrier", barrier}, {"ping-pong", ping_pong},
    {NULL, NULL},
};

static double run(const struct trial *trial, uint64_t count) {
    pattern += UINT64_C(1) << 40;
    messages = sum = 0;
    double cost = trial->run(count);
    /* Nobody may be checking its data when the next order comes, or another job's turn. */
    meet();
    return cost;
}

/* As Hydrant's launcher does: a CPU for each rank if there are enough, or else all for all. */
static void pin(gex_Rank_t count, char **cpus) {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (gex_Rank_t at = 0; at < count; at++) {
        if (ranks > count || at == rank) {
            CPU_SET(atoi(cpus[at]), &mask);
        }
    }
    require(sched_setaffinity(0, sizeof mask, &mask) == 0, "cannot pin a rank");
    if (ranks > count) {
        require(gasnet_set_waitmode(GASNET_WAIT_BLOCK) == GASNET_OK, "cannot make waits yield");
    }
}

static void require_no_neighbours(void) {
    gex_Rank_t neighbours;
    gex_System_QueryNbrhdInfo(NULL, &neighbours, NULL);
    require(neighbours == 1, "the ranks share memory, so this would not measure the network");
}

static void register_handlers(gex_EP_t endpoint) {
    const gex_Flags_t request = GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST;
    const gex_Flags_t reply = GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REPLY;
    gex_AM_Entry_t table[] = {
        {ECHO, (gex_AM_Fn_t)on_echo, request, 1, NULL, "echo"},
        {BACK, (gex_AM_Fn_t)on_number, reply, 1, NULL, "back"},
        {COUNT, (gex_AM_Fn_t)on_number, request, 1, NULL, "count"},
        {LANDED, (gex_AM_Fn_t)on_landed, GEX_FLAG_AM_LONG | GEX_FLAG_AM_REQUEST, 1, NULL, "landed"},
    };
    int status = gex_EP_RegisterHandlers(endpoint, table, sizeof table / sizeof *table);
    require(status == GASNET_OK, "cannot register the handlers");
}

static void share_board(void) {
    /* Every rank makes one, and all use rank 0's. */
    int place[2] = {getpid(), memfd_create("board", 0)};
    require(ftruncate(place[1], sizeof *board) == 0, "cannot make the board");
    gex_Event_Wait(gex_Coll_BroadcastNB(team, 0, place, place, sizeof place, 0));
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", place[0], place[1]);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    require(board != MAP_FAILED, "cannot map the board");
    if (rank == 0) {
        pthread_barrierattr_t shared;
        pthread_barrierattr_init(&shared);
        pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
        pthread_barrier_init(&board->bed, &shared, ranks);
    }
}

static void make_buffers(void) {
    gex_Segment_t segment;
    int status = gex_Segment_Attach(&segment, team, WORDS * sizeof *source);
    require(status == GASNET_OK, "cannot attach a segment");
    board->seats[rank].segment = gex_Segment_QueryAddr(segment);
    source = malloc(WORDS * sizeof *source);
    require(source != NULL, "out of memory");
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

static void serve(void) {
    for (;;) {
        if (rank == 0) {
            board->order = read_order();
        }
        pthread_barrier_wait(&board->bed);
        struct order order = board->order;
        if (order.trial == QUIT) {
            return;
        }
        if (order.warm_up > 0) {
            run(&TRIALS[order.trial], order.warm_up);
        }
        double cost = run(&TRIALS[order.trial], order.count);
        if (rank == 0) {
            printf("%e\n", cost);
            fflush(stdout);
        }
    }
}

int main(int argc, char **argv) {
    gex_Client_t client;
    gex_EP_t endpoint;
    if (gex_Client_Init(&client, &endpoint, &team, "BENCH", &argc, &argv, 0) != GASNET_OK) {
        fprintf(stderr, "cannot start GASNet\n");
        return EXIT_FAILURE;
    }
    /* A killed launcher would leave its ranks behind. Init may fork, which clears this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rank = gex_TM_QueryRank(team);
    ranks = gex_TM_QuerySize(team);
    require(ranks >= 2 && ranks <= MOST_RANKS, "this needs 2 to 64 ranks");
    int first_cpu = 1;
    if (argc > 1 && strcmp(argv[1], "--apart") == 0) {
        require_no_neighbours();
        first_cpu++;
    }
    if (argc > first_cpu) {
        pin(argc - first_cpu, argv + first_cpu);
    }
    register_handlers(endpoint);
    share_board();
    make_buffers();
    meet();
    serve();
    meet();
    gasnet_exit(EXIT_SUCCESS);
}
