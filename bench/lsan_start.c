/* Preloaded after LeakSanitizer, to start it. On its own it starts at the first malloc, and crashes a
 * program such as Perl that calls signal() before that. If it is missing, this fails to load, so that
 * a native run cannot pass for one under LeakSanitizer. */
void __lsan_init(void);

static __attribute__((constructor)) void start(void) { __lsan_init(); }
