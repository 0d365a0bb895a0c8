// Calls for which the optimised loops would be wrong. Each is announced on standard error.
#include "harness.h"

static int limit;

static void smooth(int n, double *b, const double *a) {
#pragma scop
  for (int i = 1; i < n - 1; i++) b[i] = (a[i - 1] + a[i + 1]) / 2;
#pragma endscop
}

static void rows(int n, int m, int pitch, double *a) {
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 0; j < m; j++) a[i * pitch + j] += a[(i - 1) * pitch + j];
#pragma endscop
}

static void clear(int *a) {
#pragma scop
  for (int i = 0; i < limit; i++) a[i] = 0;
#pragma endscop
}

static void ragged(int n, double **a) {
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 0; j < 4; j++) a[i][j] += a[i - 1][j];
#pragma endscop
}

static void wrapping(unsigned char start, int *a) {
#pragma scop
  for (int i = 0; i < 100; i++) a[(unsigned char)(start + i)] += i;
#pragma endscop
}

#define EXPECT(way, call) (fputs("expect " way "\n", stderr), call, SHOW(a, 900, double), SHOW(b, 256, int))

int main(void) {
  double *a = doubles(900);
  int *b = ints(256);
  EXPECT("optimised", smooth(300, a, a + 300));
  EXPECT("original", smooth(300, a, a));
  EXPECT("original", smooth(300, a + 7, a));
  EXPECT("original", smooth(-5, 0, 0));
  EXPECT("optimised", rows(20, 30, 30, a));
  EXPECT("optimised", rows(20, 30, -40, a + 800));
  EXPECT("original", rows(20, 30, 29, a));
  EXPECT("original", rows(20, 30, 0, a));
  limit = 9;
  EXPECT("optimised", clear(b));
  EXPECT("original", clear(&limit));
  EXPECT("optimised", ragged(3, (double *[]){a, a + 5, a + 10}));
  EXPECT("original", ragged(3, (double *[]){a, a + 5, a + 11}));
  EXPECT("original", ragged(3, (double *[]){a, a + 1, a + 2}));
  EXPECT("optimised", wrapping(156, b));
  EXPECT("original", wrapping(157, b));
  return 0;
}
