#include "ptx/decode/image.h"

#include <stdlib.h>
#include <string.h>

uint64_t image_address(const Image *image, const Symbol *symbol) {
    if (symbol->function)
        return FUNCTION_BASE + (uint64_t)symbol->function->index * FUNCTION_SPACING;
    return symbol->space == SPACE_CONST ? symbol->offset : image->variables[symbol->index];
}

static bool relocate(const Image *image, const Symbol *symbol, const Memory *memory,
                     Failure *failure) {
    char *host = memory_host(memory, image->variables[symbol->index]);
    FOR_EACH (relocation, symbol->relocations) {
        const Symbol *target = relocation->target;
        if (target->is_external)
            return fail(
                failure, STATUS_UNSUPPORTED,
                "%s:%u: error: '%s' points to '%s', which is not defined in the modules given",
                module_text_name(image->module, symbol->place), symbol->place.line, symbol->name,
                target->name);
        uint64_t address = image_address(image, target) + relocation->addend;
        if (relocation->generic && target->space == SPACE_CONST) address += image->constants;
        address >>= relocation->shift;
        memcpy(host + relocation->at, &address, relocation->bytes);
    }
    return true;
}

static bool place_variables(Image *image, Memory *memory, Failure *failure) {
    const Module *module = image->module;
    if (module->constant_bytes && !memory_allocate(memory, module->constant_bytes,
                                                   "constant memory", &image->constants, failure))
        return false;
    FOR_EACH (variable, module->variables) {
        const Symbol *symbol = *variable;
        DeviceAddress *address = &image->variables[symbol->index];
        if (symbol->is_external) continue;
        if (symbol->space == SPACE_CONST) *address = image->constants + symbol->offset;
        if (symbol->space == SPACE_GLOBAL &&
            !memory_allocate(memory, symbol->bytes, symbol->name, address, failure))
            return false;
    }
    FOR_EACH (variable, module->variables) {
        const Symbol *symbol = *variable;
        char *host = memory_host(memory, image->variables[symbol->index]);
        if (host && symbol->initial.count)
            memcpy(host, symbol->initial.items, symbol->initial.count);
        if (host && !relocate(image, symbol, memory, failure)) return false;
    }
    return true;
}

bool image_create(Image *image, const Module *module, Memory *memory, Failure *failure) {
    size_t count = module->variables.count;
    *image = (Image){module, .variables = calloc(count + 1, sizeof(DeviceAddress) + sizeof(bool))};
    if (!image->variables) return fail(failure, STATUS_NO_MEMORY, "out of host memory");
    image->is_borrowed = (bool *)(image->variables + count);
    if (place_variables(image, memory, failure)) return true;
    image_destroy(image, memory);
    return false;
}

bool image_move(Image *image, const Symbol *symbol, DeviceAddress to, Memory *memory,
                Failure *failure) {
    if (!memory_free(memory, image->variables[symbol->index], failure)) return false;
    image->variables[symbol->index] = to;
    image->is_borrowed[symbol->index] = true;
    FOR_EACH (variable, image->module->variables)
        if (image->variables[(*variable)->index] && !relocate(image, *variable, memory, failure))
            return false;
    return true;
}

void image_destroy(Image *image, Memory *memory) {
    Failure ignored;
    if (image->constants) memory_free(memory, image->constants, &ignored);
    FOR_EACH (variable, image->module->variables) {
        DeviceAddress address = image->variables[(*variable)->index];
        if (address && (*variable)->space == SPACE_GLOBAL &&
            !image->is_borrowed[(*variable)->index])
            memory_free(memory, address, &ignored);
    }
    free(image->variables);
}
