/* For LD_PRELOAD: a file system without hard links that, like NFS, remembers a JSON file as missing
 * until the folder above it is opened or written to by this process. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MOST 1024

static char *missing[MOST];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int is_remembered(const char *path) {
    int found = 0;
    pthread_mutex_lock(&lock);
    for (int at = 0; at < MOST; at++) found |= missing[at] && !strcmp(missing[at], path);
    pthread_mutex_unlock(&lock);
    return found;
}

static void remember(const char *path) {
    pthread_mutex_lock(&lock);
    int at = 0;
    while (at < MOST - 1 && missing[at]) at++;
    missing[at] = strdup(path);
    pthread_mutex_unlock(&lock);
}

/* Forgets the names directly within the folder that is the first `length` bytes of `path`. */
static void forget(const char *path, size_t length) {
    while (length > 0 && path[length - 1] == '/') length--;
    pthread_mutex_lock(&lock);
    for (int at = 0; at < MOST; at++) {
        char *name = missing[at];
        if (name && !strncmp(name, path, length) && strrchr(name, '/') == name + length) missing[at] = 0;
    }
    pthread_mutex_unlock(&lock);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    int is_json = !(flags & O_CREAT) && strstr(path, ".json");
    if (is_json && is_remembered(path)) return errno = ENOENT, -1;
    int file = NEXT(open64)(path, flags, mode);
    if (is_json && file < 0 && errno == ENOENT) return remember(path), errno = ENOENT, -1;
    return file;
}

DIR *opendir(const char *path) {
    forget(path, strlen(path));
    return NEXT(opendir)(path);
}

int rename(const char *from, const char *to) {
    if (strrchr(to, '/')) forget(to, strrchr(to, '/') - to);
    return NEXT(rename)(from, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return errno = EPERM, -1;
}
