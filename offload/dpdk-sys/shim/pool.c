/*
 * A mempool that is a plain stack. DPDK's own pools are only fast on EAL threads, through a cache
 * for each lcore, while ours passes between ordinary threads. A stack also hands out the buffer
 * that was freed last, which is still in the CPU's cache.
 */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_mempool.h>

#include "shim.h"

struct stack {
    unsigned len;
    void *objects[];
};

static int stack_create(struct rte_mempool *pool)
{
    /* This gives whole cache lines, and the next pool belongs to another thread. */
    struct stack *stack = rte_malloc(NULL, sizeof *stack + pool->size * sizeof(void *), 0);

    if (stack == NULL)
        return -ENOMEM;
    stack->len = 0;
    pool->pool_data = stack;
    return 0;
}

static void stack_destroy(struct rte_mempool *pool)
{
    rte_free(pool->pool_data);
}

static int stack_push(struct rte_mempool *pool, void *const *objects, unsigned count)
{
    struct stack *stack = pool->pool_data;

    /* In reverse, so that a burst is handed out in the same order again. */
    while (count > 0)
        stack->objects[stack->len++] = objects[--count];
    return 0;
}

static int stack_pop(struct rte_mempool *pool, void **objects, unsigned count)
{
    struct stack *stack = pool->pool_data;

    if (count > stack->len)
        return -ENOBUFS;
    for (unsigned i = 0; i < count; i++)
        objects[i] = stack->objects[--stack->len];
    return 0;
}

static unsigned stack_len(const struct rte_mempool *pool)
{
    return ((const struct stack *)pool->pool_data)->len;
}

static const struct rte_mempool_ops stack_ops = {
    .name = "hydrant_stack",
    .alloc = stack_create,
    .free = stack_destroy,
    .enqueue = stack_push,
    .dequeue = stack_pop,
    .get_count = stack_len,
};

int hy_pool_create(unsigned buffers, uint16_t room, int dma, struct rte_mempool **created)
{
    static unsigned pools;
    char name[RTE_MEMPOOL_NAMESIZE];
    struct rte_pktmbuf_pool_private layout = { .mbuf_data_room_size = RTE_PKTMBUF_HEADROOM + room };

    if (room > UINT16_MAX - RTE_PKTMBUF_HEADROOM)
        return -EMSGSIZE;
    int result = pools == 0 ? rte_mempool_register_ops(&stack_ops) : 0;
    if (result < 0)
        return result;
    snprintf(name, sizeof name, "hydrant%u", pools++);
    /* Buffers that no device reads may straddle pages. */
    struct rte_mempool *pool = rte_mempool_create_empty(
        name, buffers, sizeof(struct rte_mbuf) + layout.mbuf_data_room_size, 0, sizeof layout,
        SOCKET_ID_ANY, dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
    if (pool == NULL)
        return -rte_errno;
    result = rte_mempool_set_ops_byname(pool, stack_ops.name, NULL);
    if (result == 0) {
        rte_pktmbuf_pool_init(pool, &layout);
        result = rte_mempool_populate_default(pool);
    }
    if (result < 0) {
        rte_mempool_free(pool);
        return result;
    }
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    *created = pool;
    return 0;
}

uint8_t *hy_alloc(struct rte_mempool *pool, uint16_t len, struct rte_mbuf **buffer)
{
    struct rte_mbuf *fresh = rte_pktmbuf_alloc(pool);

    if (unlikely(fresh == NULL))
        return NULL;
    fresh->data_len = len;
    fresh->pkt_len = len;
    *buffer = fresh;
    return rte_pktmbuf_mtod(fresh, uint8_t *);
}

void hy_free(struct rte_mbuf **buffers, uint16_t count)
{
    while (count > 0)
        rte_pktmbuf_free(buffers[--count]);
}
