/* An LD_PRELOAD model of one NFS client's negative lookup cache, for tests/pipeline/slurm_jobs.rs.
 *
 * A failed open of a cache file leaves a marker in $LOOKUP_CACHE/<parent directory>/, and fails again while that
 * marker exists. Opening the parent directory removes its markers.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* Writes the marker directory for `path`, which is `.cache/keys/XX` or a file in it. */
static int get_marker_directory(const char *path, char *directory) {
    const char *keys = strstr(path, ".cache/keys/");
    return keys && snprintf(directory, PATH_MAX, "%s/%.2s", getenv("LOOKUP_CACHE"), keys + strlen(".cache/keys/")) > 0;
}

static void remove_markers(const char *path) {
    char directory[PATH_MAX];
    DIR *markers = get_marker_directory(path, directory) ? REAL(opendir)(directory) : NULL;
    if (!markers) return;
    for (struct dirent *entry; (entry = readdir(markers));) unlinkat(dirfd(markers), entry->d_name, 0);
    closedir(markers);
}

int open64(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    char directory[PATH_MAX], marker[2 * PATH_MAX];
    if (flags & O_CREAT || !get_marker_directory(path, directory)) return REAL(open64)(path, flags, mode);
    snprintf(marker, sizeof marker, "%s%s", directory, strrchr(path, '/'));
    int descriptor = access(marker, F_OK) == 0 ? -1 : REAL(open64)(path, flags, mode);
    if (descriptor < 0) {
        mkdir(directory, 0700);
        close(REAL(open64)(marker, O_CREAT | O_WRONLY, 0600));
        errno = ENOENT;
    }
    return descriptor;
}

DIR *opendir(const char *path) {
    remove_markers(path);
    return REAL(opendir)(path);
}
