#include "frontend/parser.h"

#include "frontend/containers/containers.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static void PRINTF_LIKE(3, 0)
    report_list(Parser *parser, Place place, const char *format, va_list arguments) {
    module_diagnose(parser->module, parser->failure, place, format, arguments);
    if (++parser->errors < MAX_DIAGNOSTICS) return;
    failure_add(parser->failure, "\n%s: stopped after %d errors", parser->module->name,
                MAX_DIAGNOSTICS);
    arena_escape();
}

void report(Parser *parser, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_list(parser, place, format, arguments);
    va_end(arguments);
}

void give_up(Parser *parser, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_list(parser, place, format, arguments);
    va_end(arguments);
    arena_escape();
}

typedef struct {
    Parser parser;
    const Input *inputs;
    size_t count;
    unsigned sm;
    FoundTexts found;
} Loading;

static void gather_texts(Loading *loading) {
    Parser *parser = &loading->parser;
    Module *module = parser->module;
    for (size_t i = 0; i < loading->count; i++)
        if (!find_texts(parser->scratch, loading->inputs[i], loading->sm, module, &loading->found,
                        parser->failure))
            arena_escape();
    Inputs found = loading->found.texts;
    add_grid_barrier_if_needed(parser->scratch, &found);
    const Input *texts = found.items;
    size_t total = 0;
    for (size_t i = 0; i < found.count; i++) {
        if (total + texts[i].bytes > MAX_PTX_BYTES) {
            fail(parser->failure, STATUS_BAD_INPUT, "%s: error: %zu bytes of PTX; the limit is %zu",
                 texts[i].name, total + texts[i].bytes, MAX_PTX_BYTES);
            arena_escape();
        }
        const char *name = arena_text(parser->arena, texts[i].name, strlen(texts[i].name));
        LIST_ADD(parser->arena, module->texts,
                 (LinkedText){name, (uint32_t)total, (uint32_t)texts[i].bytes});
        if (i < loading->found.compilations.count)
            module->texts.items[i].compilation = loading->found.compilations.items[i];
        total += texts[i].bytes + 1;
    }
    char *whole = arena_alloc(parser->arena, total + 1);
    for (size_t i = 0; i < found.count; i++) {
        char *text = whole + module->texts.items[i].start;
        if (texts[i].bytes) memcpy(text, texts[i].image, texts[i].bytes);
        text[texts[i].bytes] = '\n';
    }
    module->name = arena_text(parser->arena, loading->inputs->name, strlen(loading->inputs->name));
    module->text = whole;
    module->text_bytes = (uint32_t)total;
}

static void load(void *context, Arena *scratch) {
    Loading *loading = context;
    Parser *parser = &loading->parser;
    parser->scratch = scratch;
    gather_texts(loading);
    FOR_EACH (text, parser->module->texts) {
        parser->header = (Header){.text = (uint32_t)(text - parser->module->texts.items)};
        parser->next = (Place){text->start, 1};
        scope_open(parser);
        parse_text(parser, text);
        if (parser->errors) return;
        scope_close(parser);
    }
    FOR_EACH (holder, loading->found.holders) add_source_lines(scratch, holder, parser->module);
    make_room_for_varying_arguments(parser);
    statics_finish(parser);
}

Module *frontend_load(const Input *inputs, size_t count, unsigned sm, Failure *failure) {
    Module *module = calloc(1, sizeof *module);
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    bool loaded = false;
    if (module && plain) {
        Loading loading = {
            {.module = module, .arena = &module->arena, .failure = failure}, inputs, count, sm};
        failure_begin(failure, STATUS_BAD_INPUT);
        locale_t callers = uselocale(plain);
        loaded = arena_guard(failure, load, &loading) && !loading.parser.errors;
        uselocale(callers);
    } else {
        fail(failure, STATUS_NO_MEMORY, "out of host memory");
    }
    if (plain) freelocale(plain);
    if (loaded) return module;
    module_free(module);
    return NULL;
}
