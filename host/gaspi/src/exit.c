/* Notices a process that exits, and whether its status is 0. */
#define _DEFAULT_SOURCE
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static void (*at_exit)(bool is_success);
/* A child of fork inherits the handlers, but is no rank. */
static pid_t owner;
static bool is_exiting, is_success;

static void note(int status, void *unused) {
    (void)unused;
    is_exiting = getpid() == owner;
    is_success = (status & 0xff) == 0;
}

/* It runs after the program's own exit handlers and destructors, which may still call GASPI. */
__attribute__((destructor(101))) static void last(void) {
    if (is_exiting) at_exit(is_success);
}

__attribute__((visibility("hidden"))) int hygaspi_at_exit(void (*handler)(bool)) {
    at_exit = handler;
    owner = getpid();
    return on_exit(note, NULL);
}
