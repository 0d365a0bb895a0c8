/* Times calls of isl's functions, so that no time in Python or in isl's parser is counted. */

#include <stddef.h>
#include <time.h>

struct call {
    void *(*function)(void *, void *); /* One that takes a single operand ignores the second. */
    void *(*release)(void *);          /* Frees the result, unless that is a truth value. */
    void *operands[2];
    long nanoseconds;
};

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

void time_calls(struct call *calls, size_t count) {
    for (struct call *call = calls; call < calls + count; ++call) {
        long start = now();
        void *result = call->function(call->operands[0], call->operands[1]);
        if (call->release)
            call->release(result);
        call->nanoseconds = now() - start;
    }
}
