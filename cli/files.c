#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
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

bool is_standard_output(const char *path) {
    struct stat named, standard;
    return !stat(path, &named) && !fstat(STDOUT_FILENO, &standard) &&
           named.st_dev == standard.st_dev && named.st_ino == standard.st_ino;
}

// That includes a symbolic link to a file that does not exist yet, which renaming would replace.
static bool is_written_in_place(const char *path) {
    struct stat status;
    if (stat(path, &status)) return !lstat(path, &status);
    return !S_ISREG(status.st_mode) || is_standard_output(path);
}

// Where a symbolic link leads, so that the link survives.
static char *target_of(const char *path) {
    char *target = realpath(path, NULL);
    return target ? target : checked(strdup(path));
}

void check_writable(const char *path) {
    struct stat status;
    bool exists = !stat(path, &status);
    if (exists && S_ISDIR(status.st_mode)) refuse(path, "cannot write here: %s", strerror(EISDIR));
    char *target = target_of(path);
    if (!*path || (exists && access(path, W_OK)) ||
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
    } else if (is_written_in_place(path)) {
        output.stream = fopen(path, "wbe");
    } else {
        output.target = target_of(path);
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

#define OUTPUTS_OF(options)                                                                      \
    {                                                                                            \
        (options)->json, (options)->csv, (options)->html, (options)->sarif, (options)->timeline, \
            (options)->plot                                                                      \
    }

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    if (stat(a, &first) || stat(b, &second)) return !strcmp(a, b);
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void check_outputs(const Options *options) {
    const char *paths[] = OUTPUTS_OF(options);
    size_t inputs = options->command & (RUN | EXEC | DEBUG) ? 1 : options->arguments.count;
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        if (!paths[i]) continue;
        check_writable(paths[i]);
        for (size_t j = 0; j < i; j++)
            if (paths[j] && is_same_file(paths[i], paths[j]))
                refuse(paths[i], "two reports cannot share this file");
        for (size_t j = 0; j < inputs; j++)
            if (!access(paths[i], F_OK) && is_same_file(paths[i], options->arguments.items[j]))
                refuse(paths[i], "this is an input, which a report would replace");
    }
}

bool writes_standard_output(const Options *options) {
    const char *paths[] = OUTPUTS_OF(options);
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (paths[i] && is_standard_output(paths[i])) return true;
    return false;
}
