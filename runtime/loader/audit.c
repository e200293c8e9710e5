// An auditor for the dynamic loader (see rtld-audit(7)), which puts Heddle in the place of NVIDIA's
// driver and runtime. Nothing reaches a real GPU unnoticed.
#include "runtime/loader/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

// The objects opened since the loader was last consistent.
static struct link_map **opened;
static size_t opened_count;
static bool has_ours;

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

// Which of the libraries beside this one takes the place of a name, or NULL. A path may name the
// file behind a link, such as libcudart.so.13.0.96.
static const char *replacement_for(const char *base) {
    static const char *const ours[] = {CUDA_LIBRARY, "libcuda.so.1", "libcudart.so.12",
                                       "libcudart.so.13", PROCESS_LIBRARY};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (starts_with(base, ours[i]) && strchr(".", base[strlen(ours[i])])) return ours[i];
    return starts_with(base, "libcuda.so") ? ours[1]
           : !strcmp(base, "libcudart.so") ? ours[3]
                                           : NULL;
}

EXPORTED unsigned la_version(unsigned version) {
    elf_version(EV_CURRENT);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED char *la_objsearch(const char *name, UNUSED uintptr_t *cookie, unsigned flag) {
    static char path[PATH_MAX];
    Dl_info self;
    const char *ours = flag == LA_SER_ORIG ? replacement_for(base_name(name)) : NULL;
    if (!ours || !dladdr(path, &self)) return (char *)name;
    snprintf(path, sizeof path, "%.*s%s", (int)(base_name(self.dli_fname) - self.dli_fname),
             self.dli_fname, ours);
    return path;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved names
EXPORTED unsigned la_objopen(struct link_map *object, UNUSED Lmid_t space,
                             UNUSED uintptr_t *cookie) {
    const char *base = base_name(object->l_name);
    if (!has_ours && !strcmp(base, CUDA_LIBRARY))
        has_ours = true, with_file(object, find_our_entry_points);
    if (starts_with(base, "libnvrtc") || starts_with(base, "libnvJitLink"))
        with_file(object, wrap_compiler);
    if (replacement_for(base)) return 0;
    struct link_map **longer = realloc(opened, (opened_count + 1) * sizeof(struct link_map *));
    if (longer) (opened = longer)[opened_count++] = object;
    return 0;
}

// A dlopen that fails closes what it had opened. The loader starts a cookie as the object's map.
EXPORTED unsigned la_objclose(uintptr_t *cookie) {
    for (size_t i = opened_count; i-- > 0;)
        if ((uintptr_t)opened[i] == *cookie) opened[i] = opened[--opened_count];
    return 0;
}

EXPORTED void la_activity(UNUSED uintptr_t *cookie, unsigned flag) {
    while (flag == LA_ACT_CONSISTENT && has_ours && opened_count)
        with_file(opened[--opened_count], redirect_static_runtime);
}
