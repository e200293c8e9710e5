// The description functions of heddle.h.
#include "runtime/objects.h"

#include <stdlib.h>
#include <string.h>

const char *heddle_gpu_built_in(size_t index) { return gpu_built_in(index); }

heddle_status heddle_gpu_load(const char *id, heddle_gpu **gpu) {
    *gpu = malloc(sizeof **gpu);
    if (*gpu ? gpu_load(&(*gpu)->gpu, id, last_failure()) : out_of_memory()) return HEDDLE_OK;
    free(*gpu);
    *gpu = NULL;
    return status_of(false);
}

void heddle_gpu_visit_files(const char *id, void (*visit)(void *context, const char *path),
                            void *context) {
    gpu_visit_files(id, visit, context);
}

void heddle_gpu_free(heddle_gpu *gpu) { free(gpu); }

heddle_status heddle_gpu_set(heddle_gpu *gpu, const char *assignment) {
    return status_of(gpu_set(&gpu->gpu, assignment, last_failure()));
}

heddle_status heddle_gpu_get(const heddle_gpu *gpu, const char *section, const char *key,
                             uint32_t *value) {
    int index = gpu_find_key(section, key);
    if (index < 0)
        return status_of(
            fail(last_failure(), STATUS_NOT_FOUND, "there is no key %s.%s", section, key));
    *value = gpu->gpu.values[index];
    return HEDDLE_OK;
}

const char *heddle_gpu_name(const heddle_gpu *gpu) { return gpu->gpu.name; }

heddle_status heddle_gpu_check(const heddle_gpu *gpu) {
    return status_of(gpu_check(&gpu->gpu, last_failure()));
}

void heddle_gpu_write(const heddle_gpu *gpu, FILE *file) {
    fprintf(file, "version = " GPU_FORMAT_VERSION "\nname = %s\n", gpu->gpu.name);
    for (int i = 0; i < KEY_COUNT; i++) {
        const GpuKey *key = &gpu_keys[i];
        if (i == 0 || strcmp(key->section, key[-1].section) != 0)
            fprintf(file, "\n[%s]\n", key->section);
        fprintf(file, key->words ? "; %s: %s\n" : "; %s\n", key->help, key->words);
        fprintf(file, "%s = ", key->name);
        gpu_write_value(&gpu->gpu, i, file);
        gpu_write_source(&gpu->gpu, i, file);
        fputc('\n', file);
    }
}
