// Modules, and finding things in them.
#include "runtime/objects.h"

#include "frontend/frontend.h"
#include "ptx/support/names.h"
#include "ptx/support/spelling.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

static bool is_kernel(const Function *function) {
    return function->is_kernel && function->is_defined;
}

static heddle_module *place_on(heddle_device *device, Module *parsed) {
    heddle_module *module =
        calloc(1, sizeof *module + parsed->functions.count * sizeof(heddle_kernel));
    if (!module) out_of_memory();
    if (!module || !image_create(&module->image, parsed, &device->memory, last_failure())) {
        free(module);
        return NULL;
    }
    module->device = device;
    module->parsed = parsed;
    FOR_EACH (function, parsed->functions)
        if (is_kernel(*function))
            module->kernels[module->kernel_count++] =
                (heddle_kernel){module, .function = *function};
    module->next = device->modules;
    return device->modules = module;
}

heddle_status heddle_module_load(heddle_device *device, const char *name, const void *image,
                                 size_t bytes, heddle_module **module) {
    return heddle_module_link(device, &(heddle_input){name, image, bytes}, 1, module);
}

heddle_status heddle_module_link(heddle_device *device, const heddle_input *inputs, size_t count,
                                 heddle_module **module) {
    *module = NULL;
    if (!count)
        return status_of(fail(last_failure(), STATUS_BAD_INPUT, "there is nothing to link"));
    Input *own = calloc(count, sizeof *own);
    if (!own) return status_of(out_of_memory());
    for (size_t i = 0; i < count; i++)
        own[i] = (Input){inputs[i].name, inputs[i].image, inputs[i].bytes};
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    Module *parsed = frontend_load(own, count, device->gpu.gpu_compute_capability, last_failure());
    free(own);
    fesetenv(&callers);
    pthread_mutex_lock(&device->lock);
    *module = parsed ? place_on(device, parsed) : NULL;
    pthread_mutex_unlock(&device->lock);
    if (!*module) module_free(parsed);
    return status_of(*module);
}

heddle_kernel *module_kernel_of(heddle_module *module, const Function *function) {
    heddle_kernel *kernel = module->kernels;
    while (kernel->function != function) kernel++;
    return kernel;
}

void module_release(heddle_module *module) {
    heddle_module **link = &module->device->modules;
    while (*link != module) link = &(*link)->next;
    *link = module->next;
    for (size_t i = 0; i < module->kernel_count; i++) {
        if (!module->kernels[i].schedule) program_free(module->kernels[i].program);
        schedule_free(module->kernels[i].schedule);
        program_free(module->kernels[i].streamlined);
        subject_free(module->kernels[i].subject);
        precedents_free(module->kernels[i].precedents);
        free(module->kernels[i].name);
        free(module->kernels[i].frame_sizes);
    }
    arena_free(&module->assembled.arena);
    image_destroy(&module->image, &module->device->memory);
    module_free(module->parsed);
    free(module);
}

void heddle_module_unload(heddle_module *module) {
    if (!module) return;
    heddle_device *device = module->device;
    pthread_mutex_lock(&device->lock);
    module_release(module);
    pthread_mutex_unlock(&device->lock);
}

heddle_module_info heddle_module_describe(const heddle_module *module) {
    const Module *parsed = module->parsed;
    return (heddle_module_info){parsed->version, parsed->target, module->kernel_count,
                                parsed->constant_bytes};
}

void heddle_module_compile(heddle_module *module, const heddle_jit_options *options) {
    module->is_compiled_by_driver = true;
    FOR_EACH (text, module->parsed->texts) {
        if (text->compilation.has_cubin) continue;
        text->compilation.forbids_contraction |= options->is_unoptimized;
        if (options->max_registers) text->compilation.max_registers = options->max_registers;
    }
}

const char *heddle_module_note(const heddle_module *module, size_t index) {
    return index < module->parsed->notes.count ? module->parsed->notes.items[index] : NULL;
}

heddle_kernel *heddle_module_kernel(heddle_module *module, size_t index) {
    return index < module->kernel_count ? &module->kernels[index] : NULL;
}

const char *kernel_name(heddle_kernel *kernel) {
    if (!kernel->name) kernel->name = demangled(kernel->function->name, true);
    return kernel->name ? kernel->name : kernel->function->name;
}

const char *heddle_kernel_name(heddle_kernel *kernel) {
    pthread_mutex_lock(&kernel->module->device->lock);
    const char *name = kernel_name(kernel);
    pthread_mutex_unlock(&kernel->module->device->lock);
    return name;
}

char *heddle_demangle(const char *symbol) { return demangled(symbol, true) ?: strdup(symbol); }

const char *heddle_kernel_symbol(const heddle_kernel *kernel) { return kernel->function->name; }

// "scale" is short for "scale(float*)", "math::scale(float*)" and "scale<4>(float*)".
static bool is_short_for(const char *name, const char *full) {
    size_t length = strlen(name);
    for (const char *at = full; at; at = strstr(at, "::"), at = at ? at + 2 : NULL)
        if (!strncmp(at, name, length) && strchr("(<", at[length])) return true;
    return false;
}

bool kernel_answers_to(heddle_kernel *kernel, const char *name) {
    return !strcmp(kernel->function->name, name) || !strcmp(kernel_name(kernel), name) ||
           is_short_for(name, kernel_name(kernel));
}

char *kernel_function_name(const heddle_kernel *kernel) {
    char *name = demangled(kernel->function->name, false);
    return name ? name : strdup(kernel->function->name);
}

static bool list_kernels(heddle_module *module, const char *fitting) {
    enum { MOST_LISTED = 20 };
    size_t listed = 0;
    for (size_t i = 0; i < module->kernel_count; i++) {
        const char *full = heddle_kernel_name(&module->kernels[i]);
        if ((!fitting || is_short_for(fitting, full)) && listed++ < MOST_LISTED)
            failure_add(last_failure(), "\n  %.200s", full);
    }
    if (listed > MOST_LISTED) failure_add(last_failure(), "\n  and %zu more", listed - MOST_LISTED);
    return false;
}

static bool offer_kernel(const heddle_module *module, const char *typed) {
    Guess guess = {typed};
    for (size_t i = 0; i < module->kernel_count; i++) {
        char *name = kernel_function_name(&module->kernels[i]);
        if (name) guess_consider(&guess, name);
        free(name);
    }
    return guess_offer(&guess, last_failure());
}

heddle_status heddle_module_find(heddle_module *module, const char *name, heddle_kernel **kernel) {
    heddle_kernel *end = module->kernels + module->kernel_count, *fitting = NULL;
    for (*kernel = module->kernels; *kernel < end; ++*kernel)
        if (!strcmp((*kernel)->function->name, name)) return HEDDLE_OK;
    size_t fits = 0;
    for (*kernel = module->kernels; *kernel < end; ++*kernel) {
        if (!strcmp(heddle_kernel_name(*kernel), name)) return HEDDLE_OK;
        if (is_short_for(name, heddle_kernel_name(*kernel))) fitting = *kernel, fits++;
    }
    *kernel = fits == 1 ? fitting : NULL;
    if (*kernel) return HEDDLE_OK;
    fail(last_failure(), STATUS_NOT_FOUND,
         fits ? "%s: error: '%s' could be any of:" : "%s: error: there is no kernel '%s'",
         module->parsed->name, name);
    if (!fits)
        failure_add(last_failure(),
                    offer_kernel(module, name) ? " The kernels are:" : "; the kernels are:");
    return status_of(list_kernels(module, fits ? name : NULL));
}

static const Symbol *variable_named(const heddle_module *module, const char *name) {
    FOR_EACH (variable, module->parsed->variables)
        if (module->image.variables[(*variable)->index] && !strcmp((*variable)->name, name))
            return *variable;
    fail(last_failure(), STATUS_NOT_FOUND, "%s: error: there is no variable '%s'",
         module->parsed->name, name);
    return NULL;
}

heddle_status heddle_module_variable(heddle_module *module, const char *name, void **pointer,
                                     size_t *bytes) {
    const Symbol *symbol = variable_named(module, name);
    if (!symbol) return status_of(false);
    *pointer = host_pointer(module->image.variables[symbol->index]);
    *bytes = symbol->bytes;
    return HEDDLE_OK;
}

const char *heddle_module_managed(const heddle_module *module, size_t index) {
    FOR_EACH (variable, module->parsed->variables)
        if ((*variable)->is_managed && module->image.variables[(*variable)->index] && !index--)
            return (*variable)->name;
    return NULL;
}

heddle_status heddle_module_move(heddle_module *module, const char *name, void *pointer) {
    const Symbol *symbol = variable_named(module, name);
    if (symbol && (symbol->space != SPACE_GLOBAL || module->image.is_borrowed[symbol->index]))
        return status_of(fail(last_failure(), STATUS_BAD_INPUT, "'%s' cannot be moved", name));
    return status_of(symbol && image_move(&module->image, symbol, (uintptr_t)pointer,
                                          &module->device->memory, last_failure()));
}

size_t heddle_kernel_parameter_count(const heddle_kernel *kernel) {
    return kernel->function->parameters.count;
}

heddle_parameter heddle_kernel_parameter(const heddle_kernel *kernel, size_t index) {
    const Symbol *symbol = kernel->function->parameters.items[index];
    return (heddle_parameter){symbol->name, type_info[symbol->type].name, symbol->bytes,
                              symbol->is_array || symbol->vector > 1, symbol->offset};
}
