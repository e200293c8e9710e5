// The environment through which a program gets Heddle's libraries and the command's options.
#include "runtime/loader/environment.h"
#include "cli/children.h"
#include "cli/exec/exec.h"
#include "runtime/process/inheritance.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *find_auditor(void) {
    const char *folder = library_folder();
    char *path = formatted("%s/heddle/" AUDIT_LIBRARY, folder);
    if (access(path, R_OK)) {
        free(path);
        path = formatted("%s/" AUDIT_LIBRARY, folder);
    }
    if (access(path, R_OK))
        refuse(folder, "heddle/" AUDIT_LIBRARY " is missing; is Heddle fully installed?");
    if (strchr(path, ':')) refuse(path, "the dynamic loader cannot take a path with a colon in it");
    return path;
}

static void set_or_unset(const char *variable, const char *value) {
    if (value)
        setenv(variable, value, true);
    else
        unsetenv(variable);
}

static void pass_checking(const Options *options) {
    const heddle_checking *wanted = &options->checking;
    char fields[128];
    snprintf(fields, sizeof fields, "%u %" PRIu64 " %u %" PRIu64 " %d %d", wanted->checks,
             wanted->schedule, wanted->schedules, wanted->seed, options->traces, options->debugs);
    setenv(CHECKING_VARIABLE, fields, true);
    const heddle_supervision *limits = &options->supervision;
    snprintf(fields, sizeof fields, "%.0f %" PRIu64 " %d", 1e6 * limits->timeout,
             limits->max_instructions, !!limits->terminal);
    setenv(SUPERVISION_VARIABLE, fields, true);
    set_or_unset(TRACED_BLOCK_VARIABLE, wanted->traced_block);
    set_or_unset(TRACED_WARP_VARIABLE, wanted->traced_warp);
    set_or_unset(TRACED_LINES_VARIABLE, wanted->traced_lines);
}

char **prepare_environment(const Options *options, const heddle_gpu *gpu, const char *records) {
    char *auditor = find_auditor(), *description = scratch_file("gpu.ini"), threads[16],
         devices[16], watched[64], choice[128];
    FILE *gpu_file = fopen(description, "we");
    if (gpu_file) heddle_gpu_write(gpu, gpu_file);
    if (!gpu_file || fclose(gpu_file)) refuse(description, "%s", strerror(errno));
    snprintf(threads, sizeof threads, "%u", options->threads);
    snprintf(devices, sizeof devices, "%u", options->devices);
    setenv(DEVICES_VARIABLE, devices, true);
    unsetenv("CUDA_VISIBLE_DEVICES"); // it was about real GPUs
    setenv(GPU_VARIABLE, description, true);
    setenv(RECORDS_VARIABLE, records, true);
    setenv(THREADS_VARIABLE, threads, true);
    setenv(TIMING_VARIABLE, options->timing ? "1" : "0", true);
    setenv(FLUSH_VARIABLE, options->flushes_caches ? "1" : "0", true);
    setenv(TIMELINE_VARIABLE, options->timeline ? "1" : "0", true);
    snprintf(watched, sizeof watched, options->has_pipeline ? "%u %" PRIu64 " %" PRIu64 : "%u",
             options->watched_sm, options->first_cycle, options->last_cycle);
    setenv(WATCHED_VARIABLE, watched, true);
    const heddle_choice *wanted = &options->choice;
    snprintf(choice, sizeof choice, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %d %d %d",
             wanted->invocations, wanted->skip, wanted->count, wanted->samples,
             wanted->skips_the_rest, options->stops);
    setenv(CHOICE_VARIABLE, choice, true);
    set_or_unset(KERNELS_VARIABLE, options->kernel);
    pass_checking(options);
    adapt_clients();
    setenv(PTXAS_VARIABLE, options->estimates_registers ? "" : "ptxas", true);
    setenv(AUDITOR_VARIABLE, auditor, true);
    free(auditor);
    free(description);
    char **environment = checked(calloc(completed_environment_size(environ, NULL), sizeof(char *)));
    complete_environment(environment, environ, NULL);
    return environment;
}
