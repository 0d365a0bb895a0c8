// The C library under other names. Its headers could clash with the file's own declarations.
#define LABEL_OF(prefix, name) __asm__(#prefix name)
#define PREFIXED(prefix, name) LABEL_OF(prefix, name)
#define LIBRARY(name) PREFIXED(__USER_LABEL_PREFIX__, name)
typedef __SIZE_TYPE__ size_t;
void *aligned_alloc(size_t, size_t) LIBRARY("aligned_alloc");
void free(void *) LIBRARY("free");
void *memcpy(void *, const void *, size_t) LIBRARY("memcpy");
int dprintf(int, const char *, ...) LIBRARY("dprintf");
void abort(void) LIBRARY("abort");
void *dlopen(const char *, int) LIBRARY("dlopen");
void *dlsym(void *, const char *) LIBRARY("dlsym");
int omp_get_max_threads(void) LIBRARY("omp_get_max_threads");
