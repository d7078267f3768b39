/* Ports, and the bursts that DPDK only offers as inline functions. */

#include <rte_bus_vdev.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_version.h>

#include "shim.h"

#if RTE_VERSION < RTE_VERSION_NUM(21, 11, 0, 0)
#error "DPDK 21.11 or later is needed"
#endif

int hy_port_open(const char *name, const char *arguments, struct rte_mempool *pool)
{
    const struct rte_eth_conf defaults = { 0 };
    uint16_t port = 0;
    int result = rte_vdev_init(name, arguments);

    if (result == 0)
        result = rte_eth_dev_get_port_by_name(name, &port);
    if (result == 0)
        result = rte_eth_dev_configure(port, 1, 1, &defaults);
    if (result == 0)
        result = rte_eth_rx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL, pool);
    if (result == 0)
        result = rte_eth_tx_queue_setup(port, 0, 0, SOCKET_ID_ANY, NULL);
    if (result == 0)
        result = rte_eth_dev_start(port);
    return result == 0 ? port : -abs(result);
}

int hy_port_is_up(uint16_t port)
{
    struct rte_eth_link link;

    return rte_eth_link_get_nowait(port, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

uint16_t hy_rx(uint16_t port, struct rte_mbuf **buffers, struct hy_bytes *frames, uint16_t most)
{
    uint16_t count = rte_eth_rx_burst(port, 0, buffers, most);

    /* Only an oversized frame spans buffers. It is shown cut short. */
    for (uint16_t i = 0; i < count; i++) {
        frames[i].data = rte_pktmbuf_mtod(buffers[i], uint8_t *);
        frames[i].len = rte_pktmbuf_data_len(buffers[i]);
    }
    return count;
}

uint16_t hy_tx(uint16_t port, struct rte_mbuf **buffers, uint16_t count)
{
    uint16_t sent = rte_eth_tx_burst(port, 0, buffers, count);

    if (unlikely(sent < count))
        hy_free(buffers + sent, count - sent);
    return sent;
}
