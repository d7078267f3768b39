/* Keeps the drivers for kernel interfaces from two habits that no argument turns off. */

#include <dlfcn.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#include "shim.h"

#ifdef WRAP_LIBC
int __real_setsockopt(int fd, int level, int name, const void *value, socklen_t len);

/*
 * af_packet joins its sockets in a group, which deals packets out by hash, and whose number often
 * clashes with that of a process on another interface. Our filters steer packets instead.
 */
int __wrap_setsockopt(int fd, int level, int name, const void *value, socklen_t len)
{
    if (level == SOL_PACKET && name == PACKET_FANOUT)
        return 0;
    return __real_setsockopt(fd, level, name, value, len);
}
#endif

static int own_xdp_program;

void hy_use_own_xdp_program(void)
{
    own_xdp_program = 1;
}

#ifdef WRAP_XSK
/* libxdp's `xsk_socket_config`, which is the same in libbpf. */
struct xsk_config {
    uint32_t rx_size, tx_size, library_flags, xdp_flags;
    uint16_t bind_flags;
};
#define INHIBIT_PROGRAM_LOAD 1

/*
 * af_xdp has libxdp attach a program that takes every packet from the kernel, and outlives the
 * process. The driver is loaded as a dependency of this object, so it finds this function first.
 * The rest of the process does not.
 */
EXPORT int xsk_socket__create(void *socket, const char *interface, uint32_t queue, void *memory,
                              void *rx, void *tx, const struct xsk_config *config)
{
    __typeof__(xsk_socket__create) *real = dlsym(RTLD_NEXT, "xsk_socket__create");
    struct xsk_config changed;

    if (real == NULL)
        return -ENOSYS;
    if (own_xdp_program && config != NULL) {
        changed = *config;
        changed.library_flags |= INHIBIT_PROGRAM_LOAD;
        config = &changed;
    }
    return real(socket, interface, queue, memory, rx, tx, config);
}
#endif
