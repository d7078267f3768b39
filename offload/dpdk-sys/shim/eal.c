/* Starts DPDK's environment inside someone else's process, leaving as little trace as it can. */

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <rte_alarm.h>
#include <rte_common.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include "shim.h"

/* The stream's own lock guards the text, as the interrupt thread logs too. */
static FILE *log_stream;
static char log_text[512];
static size_t log_len;

static ssize_t keep_log(void *cookie __rte_unused, const char *text, size_t len)
{
    size_t kept = RTE_MIN(len, sizeof log_text - log_len);

    memcpy(log_text + log_len, text, kept);
    log_len += kept;
    return len;
}

size_t hy_take_log(char *into, size_t room)
{
    if (log_stream == NULL)
        return 0;
    flockfile(log_stream);
    fflush(log_stream);
    size_t len = RTE_MIN(room, log_len);
    memcpy(into, log_text, len);
    log_len = 0;
    funlockfile(log_stream);
    return len;
}

#ifdef WRAP_LIBC
/* The linker sends DPDK's calls here. The rest of the process is not affected. */

static int starting;

int __real_nanosleep(const struct timespec *time, struct timespec *left);

/* The EAL makes a runtime directory even when it has nothing to put there. */
int __wrap_mkdir(const char *path __rte_unused, mode_t mode __rte_unused)
{
    return 0;
}

/* The EAL times the cycle counter over a 100 ms sleep. It measures the sleep, so less will do. */
int __wrap_nanosleep(const struct timespec *time, struct timespec *left)
{
    static const struct timespec brief = { .tv_nsec = 1000 * 1000 };
    int calibrating = __atomic_load_n(&starting, __ATOMIC_RELAXED) && time->tv_sec == 0 &&
                      time->tv_nsec > brief.tv_nsec;

    return __real_nanosleep(calibrating ? &brief : time, left);
}

static int init_eal(int count, char **arguments)
{
    __atomic_store_n(&starting, 1, __ATOMIC_RELAXED);
    int result = rte_eal_init(count, arguments);
    __atomic_store_n(&starting, 0, __ATOMIC_RELAXED);
    return result < 0 ? -rte_errno : 0;
}
#else
static int init_eal(int count, char **arguments)
{
    if (rte_eal_init(count, arguments) < 0)
        return -rte_errno;
    /* It is empty, and stays so. Its parent is shared with other DPDK programs. */
    rmdir(rte_eal_get_runtime_dir());
    return 0;
}
#endif

int hy_start(int count, char **arguments, int quiet)
{
    static char lcores[32];
    cpu_set_t cpus;
    sigset_t all_signals, signals;
    int cpu = sched_getcpu();

    if (cpu < 0 || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return -errno;
    /* One lcore, so no worker threads, on a CPU that we are known to be allowed. */
    snprintf(lcores, sizeof lcores, "--lcores=0@%d", cpu);
    arguments[count++] = lcores;

    log_stream = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = keep_log });
    if (log_stream == NULL)
        return -errno;
    rte_openlog_stream(quiet ? log_stream : stderr);

    /* DPDK's threads inherit this mask, so the application's signals never go to them. */
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &signals);
    int result = init_eal(count, arguments);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);

    /* The EAL pins its caller. */
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0 && result == 0)
        return -errno;
    return result;
}

static void park(void *parked)
{
    sem_post(parked);
    for (;;)
        pause();
}

/*
 * When a memif peer goes away, the interrupt thread unmaps the rings, and nothing keeps it from
 * doing so in the middle of a burst. Alarms run on that thread, one callback at a time, so an alarm
 * that never returns rules this out at no cost to the data path.
 */
int hy_park_interrupts(void)
{
    static sem_t parked;

    if (sem_init(&parked, 0, 0) != 0)
        return -errno;
    int result = rte_eal_alarm_set(1, park, &parked);
    if (result != 0)
        return result < 0 ? result : -EIO;
    while (sem_wait(&parked) != 0)
        continue;
    return 0;
}
