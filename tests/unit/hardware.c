#include "tests/unit/hardware.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// From the driver API's reference.
enum { NO_BINARY_FOR_GPU = 209, INVALID_PTX = 218, UNSUPPORTED_PTX_VERSION = 222 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static void *driver;
static char gpu_name[256], *head, *recordings;
static int driver_version, capability;

static void *function_named(const char *name) {
    void *function = driver ? dlsym(driver, name) : NULL;
    if (!function) exit(printf("Bail out! this needs NVIDIA's driver: %s\n", dlerror()) > 0);
    return function;
}

static void require(const char *name, int result) {
    if (result) exit(printf("Bail out! %s failed with error %d\n", name, result) > 0);
}

// Every argument of these functions is an integer or a pointer, which C passes as it is given.
#define TRY(name, ...) ((int (*)())function_named(#name))(__VA_ARGS__)
#define CALL(name, ...) require(#name, TRY(name, __VA_ARGS__))
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wdeprecated-non-prototype"
#endif

void hardware_open(const char *folder) {
    int device = 0, major = 0, minor = 0;
    void *context = NULL;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    CALL(cuInit, 0);
    CALL(cuDriverGetVersion, &driver_version);
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDeviceGetName, gpu_name, (int)sizeof gpu_name, device);
    CALL(cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, device);
    CALL(cuDeviceGetAttribute, &minor, CAPABILITY_MINOR, device);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    capability = 10 * major + minor;
    // CUDA 12.4 has PTX 8.4 and CUDA 13.0 has 9.0. From 12.6 on, PTX 8 is one behind.
    int release = driver_version % 1000 / 10;
    head = format_text(
        ".version %d.%d\n.target sm_%d%d%s\n.address_size 64\n", driver_version / 1000 - 4,
        release - (release > 5 && driver_version >= 12000), major, minor, major >= 9 ? "a" : "");
    recordings = format_text("%s/%s", folder, gpu_name);
    for (char *at = recordings + strlen(folder) + 1; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '-');
    mkdir(folder, 0777);
    mkdir(recordings, 0777);
}

const char *hardware_head(void) { return head; }

bool hardware_run(const char *ptx, const char *name, heddle_shape shape, void *data, size_t bytes) {
    void *module = NULL, *kernel = NULL, *copy = NULL;
    int loaded = TRY(cuModuleLoadData, &module, ptx);
    if (loaded == NO_BINARY_FOR_GPU || loaded == INVALID_PTX || loaded == UNSUPPORTED_PTX_VERSION)
        return false;
    require("cuModuleLoadData", loaded);
    CALL(cuModuleGetFunction, &kernel, module, name);
    CALL(cuMemAlloc_v2, &copy, bytes);
    CALL(cuMemcpyHtoD_v2, copy, data, bytes);
    CALL(cuLaunchKernel, kernel, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x,
         shape.block.y, shape.block.z, (unsigned)shape.shared_bytes, NULL, (void *[]){&copy}, NULL);
    CALL(cuMemcpyDtoH_v2, data, copy, bytes);
    CALL(cuMemFree_v2, copy);
    CALL(cuModuleUnload, module);
    return true;
}

// One whose arithmetic is this GPU's.
static const char *description(void) {
    return capability < 70   ? "p100"
           : capability < 75 ? "v100"
           : capability < 80 ? "rtx2080ti"
           : capability < 86 ? "a100"
           : capability < 89 ? "a40"
           : capability < 90 ? "l40"
                             : "h100";
}

static char *unfinished_path(void) { return format_text("%s/unfinished", recordings); }

FILE *recording_begin(void) {
    char *path = unfinished_path();
    FILE *out = fopen(path, "w");
    if (!out) exit(printf("Bail out! cannot write %s\n", path) > 0);
    fprintf(out, "# %s, as run on: %s, with the driver of CUDA %d.%d\n" RUNS_ON "%s\n",
            current_file(), gpu_name, driver_version / 1000, driver_version % 1000 / 10,
            description());
    free(path);
    return out;
}

void recording_end(FILE *out, const char *extension) {
    const char *name = strchr(current_file(), '/') + 1;
    char *path = format_text("%s/%.*s.%s", recordings, (int)strcspn(name, "."), name, extension),
         *unfinished = unfinished_path(), *folder_ends = strchr(path + strlen(recordings) + 1, '/');
    if (folder_ends) *folder_ends = '-';
    EXPECT(!fclose(out) && !rename(unfinished, path), "cannot write %s", path);
    free(path), free(unfinished);
}

void hardware_record(const char *extension, bool expands, void (*record)(void *out, char *line)) {
    FILE *out = recording_begin();
    for_each_line(expands, record, out);
    recording_end(out, extension);
}

void add_replays(const char *extension, void (*function)(void)) {
    const char *folder = getenv("HEDDLE_RECORDINGS");
    char *pattern =
        format_text("%s/*/*.%s", folder ? folder : SOURCE_ROOT "/tests/recordings", extension);
    add_file_tests(pattern, function);
    free(pattern);
}
