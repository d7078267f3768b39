/* Ways for a job to end, and misuse that has to end it. Rank 1 is the one that acts. */
#include "check.h"

#include <gasnet_ratomic.h>
#include <gasnet_vis.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#define IS(text) (!strcmp(name, text))

static int quit_status;

static void on_quit(int number)
{
    char line[] = "? quit\n";

    (void)number;
    line[0] = '0' + me;
    CHECK(write(STDOUT_FILENO, line, sizeof line - 1) > 0);
    gasnet_exit(quit_status);
}

static void on_leave(gex_Token_t token, gex_AM_Arg_t status)
{
    (void)token;
    gasnet_exit(status);
}

static gex_HSL_t lock = GEX_HSL_INITIALIZER;
static int is_in_handler;

static void on_lock(gex_Token_t token)
{
    (void)token;
    __atomic_store_n(&is_in_handler, 1, __ATOMIC_SEQ_CST);
    gex_HSL_Lock(&lock);
}

static void *poll_for_ever(void *unused)
{
    GASNET_BLOCKUNTIL(false);
    return unused;
}

/* Leaves another thread's handler waiting for a lock that this one holds. */
static void block_a_handler(void)
{
    pthread_t poller;

    gex_HSL_Lock(&lock);
    gex_AM_RequestShort(world, me, handler((gex_AM_Fn_t)on_lock, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST, 0), 0);
    CHECK(pthread_create(&poller, NULL, poll_for_ever, NULL) == 0);
    while (!__atomic_load_n(&is_in_handler, __ATOMIC_SEQ_CST)) sched_yield();
}

int ending(const char *name, int status)
{
    gex_AM_Index_t leave;

    join(), attach();
    leave = handler((gex_AM_Fn_t)on_leave, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST, 1);
    quit_status = status;
    if (IS("sigquit")) signal(SIGQUIT, on_quit);
    /* It stays in the buffer, for the library to flush. */
    if (!IS("sigquit")) printf("%u unflushed\n", me);
    barrier();
    if (IS("holding_a_lock") && me == 1) block_a_handler();
    if (IS("barrier_at_exit")) return atexit(barrier), status;
    if (IS("all_return") || (IS("one_returns") && me == 1)) return status;
    if (IS("all_exit") || (!IS("handler") && me == 1)) gasnet_exit(status);
    if (IS("handler") && me == 0) gex_AM_RequestShort(world, 1, leave, 0, status);
    while (IS("others_away")) pause();
    GASNET_BLOCKUNTIL(false);
    return 99;
}

static gex_AM_Index_t twice, ignore, polls;

static void on_ignore(gex_Token_t token) { (void)token; }
static void on_polls(gex_Token_t token) { (void)token, gasnet_AMPoll(); }

static void on_twice(gex_Token_t token)
{
    EACH(i, 2) gex_AM_ReplyShort(token, ignore, 0);
}

static void misuse_messages(const char *name)
{
    if (IS("unregistered")) gex_AM_RequestShort(world, 1, 130, 0);
    if (IS("arity")) gex_AM_RequestShort(world, 1, ignore, 0, 1, 2);
    if (IS("reserved_index")) gex_AM_RequestShort(world, 0, 5, 0);
    if (IS("two_replies")) gex_AM_RequestShort(world, 1, twice, 0);
    if (IS("poll_in_handler")) gex_AM_RequestShort(world, 1, polls, 0);
    if (IS("long_medium")) gex_AM_RequestMedium(world, 0, ignore, here, gex_AM_LUBRequestMedium() + 1, GEX_EVENT_NOW, 0);
    if (IS("long_outside")) gex_AM_RequestLong(world, 0, ignore, here, 8, there - 8, GEX_EVENT_NOW, 0);
    if (IS("two_prepares")) EACH(i, 2) gex_AM_PrepareRequestMedium(world, 0, NULL, 0, 8, NULL, 0, 0);
    if (IS("long_commit")) gex_AM_CommitRequestMedium(gex_AM_PrepareRequestMedium(world, 0, NULL, 8, 8, NULL, 0, 0), ignore, 9);
}

static void misuse_memory(const char *name)
{
    gex_Memvec_t four = { there, 4 }, five = { here, 5 };
    gex_AD_t ad;

    if (IS("no_rank")) gex_RMA_PutBlocking(world, 2, there, here, 8, 0);
    if (IS("no_team")) gex_RMA_GetNBI(GEX_TM_INVALID, here, 0, there, 8, 0);
    if (IS("past_the_end")) gex_RMA_GetNB(world, here, 0, there + SEGMENT_SIZE - 4, 8, 0);
    if (IS("unreadable")) {
        void *nothing = mmap(NULL, 60000, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        gex_RMA_PutBlocking(world, 0, there, nothing, 60000, 0);
    }
    if (IS("uneven_vectors")) gex_VIS_VectorPutBlocking(world, 0, 1, &four, 1, &five, 0);
    if (IS("float_xor")) gex_AD_Create(&ad, world, GEX_DT_FLT, GEX_OP_XOR, 0);
    gex_AD_Create(&ad, world, GEX_DT_U64, GEX_OP_ADD, 0);
    if (IS("other_operation")) gex_AD_OpNB_U64(ad, NULL, 0, there, GEX_OP_SUB, 1, 0, 0);
    if (IS("misaligned")) gex_AD_OpNBI_U64(ad, NULL, 0, there + 1, GEX_OP_ADD, 1, 0, 0);
}

static void misuse_waits(const char *name)
{
    if (IS("nested_regions")) EACH(i, 2) gex_NBI_BeginAccessRegion(0);
    if (IS("wait_in_region")) gex_NBI_BeginAccessRegion(0), gex_NBI_Wait(GEX_EC_ALL, 0);
    if (IS("wait_for_no_op")) gex_Event_Wait(GEX_EVENT_NO_OP);
    if (IS("two_notifies")) EACH(i, 2) gasnet_barrier_notify(0, 0);
    if (IS("no_notify")) gasnet_barrier_wait(0, 0);
    if (IS("pair_barrier")) gex_Coll_BarrierNB(gex_TM_Pair(ep, 0), 0);
    if (IS("no_scratch")) gex_TM_Create(&world, 1, world, &(gex_EP_Location_t){ 1, 0 }, 1, NULL, 0, 0);
    if (IS("destroy_world")) gex_TM_Destroy(world, NULL, 0);
    if (IS("two_waits")) {
        gex_Event_t event = (gex_NBI_BeginAccessRegion(0), gex_NBI_EndAccessRegion(0));

        EACH(i, 2) gex_Event_Wait(event);
    }
}

void misuse(const char *name)
{
    if (IS("before_init")) gasnet_AMPoll();
    join(), attach();
    ignore = handler((gex_AM_Fn_t)on_ignore, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQREP, 0);
    twice = handler((gex_AM_Fn_t)on_twice, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST, 0);
    polls = handler((gex_AM_Fn_t)on_polls, GEX_FLAG_AM_SHORT | GEX_FLAG_AM_REQUEST, 0);
    barrier();
    if (me == 1) misuse_messages(name), misuse_memory(name), misuse_waits(name);
    GASNET_BLOCKUNTIL(false);
}
