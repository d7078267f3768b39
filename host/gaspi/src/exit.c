/* Notices a process that exits with status 0. */
#define _DEFAULT_SOURCE
#include <stdlib.h>
#include <unistd.h>

static void (*at_success)(void);
/* A child of fork inherits the handlers, but is no rank. */
static pid_t owner;
static int is_success;

static void note(int status, void *unused) {
    (void)unused;
    is_success = (status & 0xff) == 0 && getpid() == owner;
}

/* It runs after the program's own exit handlers and destructors, which may still call GASPI. */
__attribute__((destructor(101))) static void last(void) {
    if (is_success) at_success();
}

__attribute__((visibility("hidden"))) int hygaspi_at_success(void (*handler)(void)) {
    at_success = handler;
    owner = getpid();
    return on_exit(note, NULL);
}
