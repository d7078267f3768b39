/* Any port that DPDK offers, with a queue each way for every thread that drives it. */

#include <errno.h>
#include <string.h>

#include <rte_bus_vdev.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include "shim.h"

#define SLOTS 1024

int hy_device_find(const char *name, const char *arguments)
{
    uint16_t port = 0;
    int result = arguments == NULL ? 0 : rte_vdev_init(name, arguments);

    if (result != 0)
        return -abs(result);
    if (rte_eth_dev_get_port_by_name(name, &port) == 0)
        return port;
    /* Some drivers add to the name of their device. */
    RTE_ETH_FOREACH_DEV(port) {
        char known[RTE_ETH_NAME_MAX_LEN];

        if (rte_eth_dev_get_name_by_port(port, known) == 0 && strstr(known, name) != NULL)
            return port;
    }
    return -ENODEV;
}

int hy_device_describe(uint16_t port, struct hy_facts *facts)
{
    struct rte_eth_dev_info info;
    struct rte_ether_addr mac;
    uint16_t tx_slots = SLOTS;
    int result = rte_eth_dev_info_get(port, &info);

    facts->slots = SLOTS;
    if (result == 0)
        result = rte_eth_macaddr_get(port, &mac);
    if (result == 0)
        result = rte_eth_dev_adjust_nb_rx_tx_desc(port, &facts->slots, &tx_slots);
    if (result != 0)
        return -abs(result);
    memcpy(facts->mac, mac.addr_bytes, sizeof facts->mac);
    facts->max_mtu = RTE_MIN(info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    facts->queues = RTE_MIN(info.max_rx_queues, info.max_tx_queues);
    facts->sums = (info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0;
    return 0;
}

int hy_device_start(uint16_t port, struct rte_mempool *const *pools, uint16_t queues, uint16_t mtu,
                    int promiscuous)
{
    struct rte_eth_dev_info info;
    struct rte_eth_conf conf = { .rxmode.mtu = mtu };
    uint16_t rx_slots = SLOTS, tx_slots = SLOTS;
    int result = rte_eth_dev_info_get(port, &info);

    if (result != 0)
        return -abs(result);
    conf.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
    conf.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
    if (queues > 1 && (info.flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_UDP) != 0) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_UDP;
    }
    result = rte_eth_dev_configure(port, queues, queues, &conf);
    if (result == 0)
        result = rte_eth_dev_adjust_nb_rx_tx_desc(port, &rx_slots, &tx_slots);
    for (uint16_t queue = 0; queue < queues && result == 0; queue++)
        result = rte_eth_rx_queue_setup(port, queue, rx_slots, SOCKET_ID_ANY, NULL, pools[queue]);
    for (uint16_t queue = 0; queue < queues && result == 0; queue++)
        result = rte_eth_tx_queue_setup(port, queue, tx_slots, SOCKET_ID_ANY, NULL);
    if (result == 0 && promiscuous)
        result = rte_eth_promiscuous_enable(port);
    if (result == 0)
        result = rte_eth_dev_start(port);
    return -abs(result);
}

uint16_t hy_queue_rx(uint16_t port, uint16_t queue, struct rte_mbuf **buffers,
                     struct hy_packet *packets, uint16_t most)
{
    uint16_t count = rte_eth_rx_burst(port, queue, buffers, most);

    for (uint16_t i = 0; i < count; i++) {
        uint64_t verdict = buffers[i]->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;

        packets[i].data = rte_pktmbuf_mtod(buffers[i], uint8_t *);
        packets[i].len = rte_pktmbuf_data_len(buffers[i]);
        packets[i].verified = verdict == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    }
    return count;
}

static void ask_for_checksum(struct rte_mbuf *buffer)
{
    struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(buffer, struct rte_ether_hdr *);
    struct rte_ipv4_hdr *ip = (void *)(ethernet + 1);
    struct rte_udp_hdr *udp = (void *)(ip + 1);

    if (buffer->data_len < sizeof *ethernet + sizeof *ip + sizeof *udp ||
        ethernet->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4))
        return;
    buffer->l2_len = sizeof *ethernet;
    buffer->l3_len = sizeof *ip;
    buffer->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM;
    udp->dgram_cksum = rte_ipv4_phdr_cksum(ip, buffer->ol_flags);
}

uint16_t hy_queue_tx(uint16_t port, uint16_t queue, struct rte_mbuf **buffers, uint16_t count,
                     int sums)
{
    uint16_t ready = count;

    if (sums) {
        for (uint16_t i = 0; i < count; i++)
            ask_for_checksum(buffers[i]);
        ready = rte_eth_tx_prepare(port, queue, buffers, count);
    }
    uint16_t sent = rte_eth_tx_burst(port, queue, buffers, ready);

    if (unlikely(sent < count))
        hy_free(buffers + sent, count - sent);
    return sent;
}
