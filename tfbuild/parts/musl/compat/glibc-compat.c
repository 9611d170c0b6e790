// What the pinned Pythons and their libraries ask of glibc, and musl lacks. Only they may use it:
// verify checks a wheel's symbols against musl's alone.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

// _FORTIFY_SOURCE's functions, without their checks.
void* __memcpy_chk(void* to, const void* from, size_t size) { return memcpy(to, from, size); }
void* __memmove_chk(void* to, const void* from, size_t size) { return memmove(to, from, size); }
void* __memset_chk(void* to, int byte, size_t size) { return memset(to, byte, size); }
char* __strcpy_chk(char* to, const char* from) { return strcpy(to, from); }
char* __strcat_chk(char* to, const char* from) { return strcat(to, from); }
char* __strncpy_chk(char* to, const char* from, size_t size) { return strncpy(to, from, size); }
char* __strncat_chk(char* to, const char* from, size_t size) { return strncat(to, from, size); }
char* __realpath_chk(const char* path, char* result) { return realpath(path, result); }
int __poll_chk(struct pollfd* files, nfds_t count, int wait) { return poll(files, count, wait); }
int __open64_2(const char* path, int flags) { return open(path, flags); }
void __longjmp_chk(sigjmp_buf place, int value) { siglongjmp(place, value); }
long __fdelt_chk(long file) { return file / (8 * sizeof(long)); }

size_t __fread_chk(void* to, size_t room, size_t size, size_t count, FILE* file) {
  return fread(to, size, count, file);
}

int __vfprintf_chk(FILE* file, int level, const char* format, va_list values) {
  return vfprintf(file, format, values);
}

int __vsnprintf_chk(char* to, size_t size, int level, size_t room, const char* format,
                    va_list values) {
  return vsnprintf(to, size, format, values);
}

#define WITH_VALUES(call)   \
  va_list values;           \
  va_start(values, format); \
  const int result = call;  \
  va_end(values);           \
  return result

int __printf_chk(int level, const char* format, ...) { WITH_VALUES(vprintf(format, values)); }

int __fprintf_chk(FILE* file, int level, const char* format, ...) {
  WITH_VALUES(vfprintf(file, format, values));
}

int __sprintf_chk(char* to, int level, size_t room, const char* format, ...) {
  WITH_VALUES(vsprintf(to, format, values));
}

int __snprintf_chk(char* to, size_t size, int level, size_t room, const char* format, ...) {
  WITH_VALUES(vsnprintf(to, size, format, values));
}

int __syslog_chk(int priority, int level, const char* format, ...) {
  WITH_VALUES((vsyslog(priority, format, values), 0));
}

// Names that glibc's headers put in the place of standard ones.
int __finite(double value) { return __builtin_isfinite(value); }
int __isinf(double value) { return __builtin_isinf_sign(value); }
int __isinff(float value) { return __builtin_isinf_sign(value); }
int __isnan(double value) { return value != value; }
int __isnanf(float value) { return value != value; }
char* __strdup(const char* text) { return strdup(text); }
void* __rawmemchr(const void* bytes, int byte) { return memchr(bytes, byte, __PTRDIFF_MAX__); }
unsigned long __getauxval(unsigned long key) { return getauxval(key); }
cpu_set_t* __sched_cpualloc(size_t count) { return malloc(CPU_ALLOC_SIZE(count)); }
void __sched_cpufree(cpu_set_t* set) { free(set); }
int posix_fallocate64(int file, off64_t at, off64_t size) {
  return posix_fallocate(file, at, size);
}

size_t __mbrlen(const char* text, size_t size, mbstate_t* state) {
  return mbrtowc(NULL, text, size, state);
}

size_t __strftime_l(char* to, size_t size, const char* format, const struct tm* time,
                    locale_t locale) {
  return strftime_l(to, size, format, time, locale);
}

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
  // Linked by name, this would be glibc's wrapper around this very function.
  __typeof__(pthread_atfork)* musls = dlsym(RTLD_NEXT, "pthread_atfork");
  return musls(prepare, parent, child);
}

// Their callers do without them: faulthandler shows no C stack, and OpenSSL starts no async job.
int backtrace(void** frames, int room) { return 0; }
int dladdr1(const void* address, Dl_info* info, void** more, int flags) { return 0; }
void __pthread_register_cancel(__pthread_unwind_buf_t* buffer) {}

static int unsupported(void) {
  errno = ENOSYS;
  return -1;
}

int getcontext(void) __attribute__((alias("unsupported")));
int setcontext(void) __attribute__((alias("unsupported")));
int makecontext(void) __attribute__((alias("unsupported")));

// For the main thread, musl tells only the stack that is in use so far. From 3.14 on, Python would
// take that for its limit.
int pthread_getattr_np(pthread_t thread, pthread_attr_t* attributes) {
  __typeof__(pthread_getattr_np)* musls = dlsym(RTLD_NEXT, "pthread_getattr_np");
  const int status = musls(thread, attributes);
  const int is_main = pthread_equal(thread, pthread_self()) && syscall(SYS_gettid) == getpid();
  struct rlimit limit;
  void* bottom;
  size_t size;
  if (status != 0 || !is_main || getrlimit(RLIMIT_STACK, &limit) != 0) return status;
  pthread_attr_getstack(attributes, &bottom, &size);
  const size_t usual = 8 << 20;
  const size_t whole = limit.rlim_cur < usual ? limit.rlim_cur : usual;
  if (whole <= size) return 0;
  return pthread_attr_setstack(attributes, (char*)bottom + size - whole, whole);
}

// musl gives a thread 128 KiB. Pythons that are compiled for it ask for this much.
__attribute__((constructor)) static void enlarge_stacks(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_setattr_default_np(&attributes);
}

// python_recipe.py gives this name to calls of glibc's strerror_r.
char* __gnu_strerror_r(int number, char* buffer, size_t size) { return strerror(number); }

#ifdef __x86_64__
// Python 3.15 links libgcc_s, which has these only under old versions that musl passes over.
unsigned __cpu_model[4];
int __cpu_indicator_init(void) { return 0; }
#endif
