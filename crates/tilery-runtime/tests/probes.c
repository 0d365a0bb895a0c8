// Kernels that exercise the runtime. The first word picks one, and the others are its arguments.
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

typedef unsigned long long u64;
typedef struct rt rt;
typedef const char *body(rt *, const u64 *, u64);
struct rt {
  const char *(*parallel)(rt *, body *, const u64 *, u64);
  char *(*alloc)(rt *, u64);
  void (*dealloc)(rt *, char *);
  int (*interrupted)(rt *);
  const char *out_of_memory;
};

#define CELLS ((u64 *)words[1])
#define COUNT words[2]

static const char *increment(rt *rt, const u64 *words, u64 k) {
  CELLS[k]++;
  return rt->interrupted(rt) ? "interrupted inside a parallel loop" : 0;
}

// Waits until every iteration has begun, so each must be on a thread of its own.
static const char *meet(rt *rt, const u64 *words, u64 k) {
  __atomic_add_fetch(&CELLS[2 * COUNT], 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&CELLS[2 * COUNT], __ATOMIC_SEQ_CST) < COUNT) sched_yield();
  volatile double one = 1, three = 3;
  double third = one / three;
  CELLS[k] = (u64)pthread_self();
  memcpy(&CELLS[COUNT + k], &third, 8);
  return 0;
}

static const char *fail_from_middle(rt *rt, const u64 *words, u64 k) {
  return k < COUNT / 2 ? 0 : k == COUNT / 2 ? "earliest" : "later";
}

const char *tilery_entry(rt *rt, const u64 *words) {
  const char *status = 0;
  switch (words[0]) {
  case 0:
    for (u64 step = 0; step < words[3] && !status && !rt->interrupted(rt); step++)
      status = rt->parallel(rt, increment, words, COUNT);
    return status;
  case 1:
    fesetround(words[3] ? FE_UPWARD : FE_TONEAREST);
    status = rt->parallel(rt, meet, words, COUNT);
    fesetround(FE_TONEAREST);
    return status;
  case 2:
    return rt->parallel(rt, fail_from_middle, words, COUNT);
  default: {
    // Reports what the block's last byte held, and marks it.
    char *block = rt->alloc(rt, COUNT);
    if (!block) return rt->out_of_memory;
    CELLS[0] = block[COUNT - 1]++;
    rt->dealloc(rt, block);
    return 0;
  }
  }
}
