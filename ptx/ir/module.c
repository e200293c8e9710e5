#include "ptx/ir/module.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_BEFORE = 60, SHOWN_AFTER = 60 };

void module_free(Module *module) {
    if (!module) return;
    arena_free(&module->arena);
    free(module);
}

uint32_t module_text_at(const Module *module, Place place) {
    uint32_t text = 0;
    while (text + 1 < module->texts.count && module->texts.items[text + 1].start <= place.offset)
        text++;
    return text;
}

const char *module_text_name(const Module *module, Place place) {
    return module->texts.items[module_text_at(module, place)].name;
}

static const char *file_name(const Module *module, uint32_t text, SourceLine source) {
    FOR_EACH (file, module->files)
        if (source.line && file->text == text && file->index == source.file) return file->name;
    return NULL;
}

static const char *inlined_name(const Inlining *inlined) {
    const DebugString *name = inlined ? inlined->function : NULL;
    if (name && name->bytes.count && memchr(name->bytes.items, 0, name->bytes.count))
        return name->bytes.items;
    return inlined ? "(inlined)" : NULL;
}

// Of too many frames, the middle ones are left out.
unsigned module_source_frames(const Module *module, const Instruction *instruction,
                              SourceFrame frames[MAX_INLINED]) {
    uint32_t text = module_text_at(module, instruction->place);
    unsigned count = 0;
    for (SourceLine source = instruction->source;; source = source.inlined->at) {
        const char *file = file_name(module, text, source);
        count += count < MAX_INLINED;
        frames[count - 1] =
            (SourceFrame){inlined_name(source.inlined), file, file ? source.line : 0};
        if (!source.inlined) return count;
    }
}

static bool is_in_toolkit(const char *file) {
    static const char *const folders[] = {"*/targets/*/include/*", "*/bin/../include/*",
                                          "*/cuda/include/*",      "*/cuda-[0-9]*/include/*",
                                          "*/lib/clang/*",         "/usr/include/*"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (!fnmatch(folders[i], file, 0)) return true;
    return false;
}

SourceFrame module_own_source(const Module *module, const Instruction *const *calls, size_t depth) {
    SourceFrame frames[MAX_INLINED], innermost = {0};
    for (size_t call = 0; call < depth; call++) {
        unsigned count = module_source_frames(module, calls[call], frames);
        if (!call) innermost = frames[0];
        for (unsigned i = 0; count + depth > 2 && i < count; i++)
            if (frames[i].file && !is_in_toolkit(frames[i].file)) return frames[i];
    }
    return innermost;
}

// Whatever is not printable ASCII becomes one column, so the caret lines up on any terminal.
static char shown(char c) {
    if (c == '\t' || c == '\r') return ' ';
    if (c < ' ' || c > '~') return '?';
    return c;
}

void module_diagnose(const Module *module, Failure *failure, Place place, const char *format,
                     va_list arguments) {
    const char *text = module->text;
    uint32_t at = MIN(place.offset, module->text_bytes), start = at, end = at;
    while (start > 0 && text[start - 1] != '\n') start--;
    while (end < module->text_bytes && text[end] != '\n' && end - at < SHOWN_AFTER) end++;
    bool cut_after = end < module->text_bytes && text[end] != '\n';
    if (!cut_after && end > at && text[end - 1] == '\r') end--;

    if (failure->message[0]) failure_add(failure, "\n");
    failure_add(failure, "%s:%u:%u: error: ", module_text_name(module, place), place.line,
                at - start + 1);
    failure_add_list(failure, format, arguments);

    bool cut_before = at - start > SHOWN_BEFORE;
    if (cut_before) start = at - SHOWN_BEFORE;
    char line[SHOWN_BEFORE + SHOWN_AFTER + 1] = "";
    for (uint32_t i = start; i < end; i++) line[i - start] = shown(text[i]);
    failure_add(failure, "\n    %s%s%s\n    %*s^", cut_before ? "..." : "", line,
                cut_after ? "..." : "", (int)(at - start) + (cut_before ? 3 : 0), "");
}
