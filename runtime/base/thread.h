#ifndef WEIR_BASE_THREAD_H
#define WEIR_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>

// Starts a thread that takes no signals, so that they reach the loop. Sets errno if it fails.
bool thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

#endif
