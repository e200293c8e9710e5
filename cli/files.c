#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A regular file is mapped, so that its size is known, and refused, before any of it is read.
Contents read_file(const char *path, size_t limit) {
    FILE *file = fopen(path, "rbe");
    struct stat status;
    if (!file || fstat(fileno(file), &status)) refuse(path, "%s", strerror(errno));
    Contents contents = {.mapped = S_ISREG(status.st_mode) && status.st_size > 0};
    if (contents.mapped) {
        contents.size = (size_t)status.st_size;
        contents.data = contents.size > limit
                            ? NULL
                            : mmap(NULL, contents.size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    }
    for (size_t room = 1 << 16;
         !contents.mapped && !feof(file) && !ferror(file) && contents.size <= limit; room *= 2) {
        contents.data = checked(realloc(contents.data, room = room > limit ? limit + 1 : room));
        contents.size += fread(contents.data + contents.size, 1, room - contents.size, file);
    }
    if (contents.size > limit)
        refuse(path, "this file is larger than the limit of %zu bytes", limit);
    if (contents.data == MAP_FAILED || ferror(file)) refuse(path, "%s", strerror(errno));
    fclose(file);
    return contents;
}

void free_contents(Contents *contents) {
    if (contents->mapped)
        munmap(contents->data, contents->size);
    else
        free(contents->data);
}

static bool is_file_of(FILE *stream, const char *path) {
    struct stat named, opened;
    return !stat(path, &named) && !fstat(fileno(stream), &opened) &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

bool is_standard_output(const char *path) { return is_file_of(stdout, path); }

static bool is_written_in_place(const char *path) {
    struct stat status;
    return !stat(path, &status) &&
           (!S_ISREG(status.st_mode) || is_file_of(stdout, path) || is_file_of(stderr, path));
}

char *link_target(const char *path) {
    enum { MAX_LINKS = 40 };
    char *target = checked(strdup(path)), next[PATH_MAX];
    for (int links = 0; links < MAX_LINKS; links++) {
        ssize_t length = readlink(target, next, sizeof next);
        if (length <= 0) break;
        int folder_length = *next == '/' ? 0 : (int)(last_component(target) - target);
        char *followed = formatted("%.*s%.*s", folder_length, target, (int)length, next);
        free(target);
        target = followed;
    }
    return target;
}

void check_writable(const char *path) {
    struct stat status;
    bool exists = !stat(path, &status);
    if (!exists && (errno != ENOENT || !*path))
        refuse(path, "cannot write here: %s", strerror(errno));
    if ((exists && S_ISDIR(status.st_mode)) || !*last_component(path))
        refuse(path, "cannot write here: %s", strerror(EISDIR));
    char *target = link_target(path);
    if ((exists && access(path, W_OK)) ||
        (!is_written_in_place(path) && access(dirname(target), W_OK | X_OK)))
        refuse(path, "cannot write here: %s", strerror(errno));
    free(target);
}

static mode_t mode_for(const char *path) {
    struct stat status;
    mode_t mask = umask(0);
    umask(mask);
    return stat(path, &status) ? 0666 & ~mask : status.st_mode & 0777;
}

Output open_output(const char *path) {
    Output output = {.path = path};
    if (is_standard_output(path)) {
        output.stream = stdout;
    } else if (is_file_of(stderr, path)) {
        output.stream = fdopen(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "wb");
    } else if (is_written_in_place(path)) {
        output.stream = fopen(path, "wbe");
    } else {
        output.target = link_target(path); // so that a symbolic link survives
        output.temporary = formatted("%s.XXXXXX", output.target);
        int file = mkostemp(output.temporary, O_CLOEXEC);
        if (file >= 0) remove_at_end(output.temporary);
        if (file >= 0 && !fchmod(file, mode_for(path))) output.stream = fdopen(file, "wb");
    }
    if (!output.stream) refuse(path, "cannot write here: %s", strerror(errno));
    return output;
}

void close_output(Output *output) {
    bool failed = fflush(output->stream) || ferror(output->stream) ||
                  (output->temporary && fsync(fileno(output->stream)));
    int cause = errno;
    if (output->stream != stdout && fclose(output->stream) && !failed) failed = true, cause = errno;
    if (output->temporary && !failed && rename(output->temporary, output->target))
        failed = true, cause = errno;
    if (failed) refuse(output->path, "cannot write: %s", strerror(cause));
    free(output->temporary);
    free(output->target);
}

char *scratch_file(const char *name) {
    static char *folder;
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        char *pattern = formatted("%s/heddle-XXXXXX", parent && *parent ? parent : "/tmp");
        if (!mkdtemp(pattern))
            refuse(pattern, "cannot make a temporary folder: %s", strerror(errno));
        remove_at_end(folder = checked(realpath(pattern, NULL)));
        free(pattern);
    }
    char *path = formatted("%s/%s", folder, name);
    remove_at_end(path);
    return path;
}
