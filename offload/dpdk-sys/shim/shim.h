/*
 * The calls that src/ffi.rs binds. No DPDK structure crosses this boundary, so the Rust side does
 * not depend on DPDK's version. During set-up one thread calls at a time. After it, that holds for
 * each pool together with its ports. It need not always be the same thread.
 * Calls that return int give a negative errno on failure.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

struct rte_mbuf;
struct rte_mempool;

struct hy_bytes {
    uint8_t *data;
    size_t len;
};

struct hy_packet {
    uint8_t *data;
    uint16_t len;
    /* The port found its UDP checksum good. */
    uint8_t verified;
};

struct hy_facts {
    uint8_t mac[6];
    uint16_t max_mtu, queues, slots;
    /* The port fills in UDP checksums. */
    uint8_t sums;
};

/*
 * Starts the EAL. Works once in a process. `arguments` lasts for good, and has two spare places.
 * If `quiet`, the log is kept for `hy_take_log`; otherwise it goes to standard error.
 */
EXPORT int hy_start(int count, char **arguments, int quiet);
/* Moves what DPDK has logged since the last call to `into`, and returns its length. */
EXPORT size_t hy_take_log(char *into, size_t room);
/* Stops DPDK's interrupt thread for good. */
EXPORT int hy_park_interrupts(void);

/* Any thread may call these three, at any time after the start. */
EXPORT int hy_register(void *start, size_t len);
EXPORT int hy_unregister(void *start, size_t len);
EXPORT int hy_is_registered(void *address);

EXPORT int hy_pool_create(unsigned buffers, uint16_t room, int dma, struct rte_mempool **pool);
/* Takes a buffer for a frame of `len` bytes and returns its data, or NULL if none is left. */
EXPORT uint8_t *hy_alloc(struct rte_mempool *pool, uint16_t len, struct rte_mbuf **buffer);
EXPORT void hy_free(struct rte_mbuf **buffers, uint16_t count);

/* Creates and starts a virtual device with one queue each way, and returns its port. */
EXPORT int hy_port_open(const char *name, const char *arguments, struct rte_mempool *pool);
EXPORT int hy_port_is_up(uint16_t port);
/* Receives up to `most` buffers, and says where the bytes of each one are. */
EXPORT uint16_t hy_rx(uint16_t port, struct rte_mbuf **buffers, struct hy_bytes *frames,
                      uint16_t most);
/* Takes all the buffers, and returns how many were sent. The rest are dropped. */
EXPORT uint16_t hy_tx(uint16_t port, struct rte_mbuf **buffers, uint16_t count);

/* From now on af_xdp attaches no XDP program. */
EXPORT void hy_use_own_xdp_program(void);
/* Returns the port of a device. With `arguments`, it first creates that as a virtual one. */
EXPORT int hy_device_find(const char *name, const char *arguments);
EXPORT int hy_device_describe(uint16_t port, struct hy_facts *facts);
/* Starts a queue each way for each pool. An `mtu` of zero means DPDK's usual one. */
EXPORT int hy_device_start(uint16_t port, struct rte_mempool *const *pools, uint16_t queues,
                           uint16_t mtu, int promiscuous);
/* Like `hy_rx` and `hy_tx`. With `sums`, the port fills in the UDP checksums of IPv4 packets. */
EXPORT uint16_t hy_queue_rx(uint16_t port, uint16_t queue, struct rte_mbuf **buffers,
                            struct hy_packet *packets, uint16_t most);
EXPORT uint16_t hy_queue_tx(uint16_t port, uint16_t queue, struct rte_mbuf **buffers,
                            uint16_t count, int sums);
