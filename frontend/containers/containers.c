#include "frontend/containers/containers.h"

#include "frontend/containers/choice.h"
#include "frontend/containers/resources.h"

#include <stdio.h>
#include <stdlib.h>

static void add_text(Arena *arena, Input text, Inputs *texts) {
    if (text.bytes >= 3 && !memcmp(text.image, "\xef\xbb\xbf", 3)) text.image += 3, text.bytes -= 3;
    while (text.bytes && text.bytes <= MAX_PTX_BYTES && !text.image[text.bytes - 1]) text.bytes--;
    LIST_ADD(arena, *texts, text);
}

// A linker may have joined several texts in one section. Each starts with its version.
static void add_section(Arena *arena, const char *name, Cursor section, Inputs *texts) {
    char *text = arena_alloc(arena, cursor_left(&section) + 1);
    for (size_t i = 0; i < cursor_left(&section); i++) text[i] = (char)(section.at[i] ?: '\n');
    for (char *start = strstr(text, ".version "), *next; start; text = start = next) {
        next = strstr(start + 1, "\n.version ");
        add_text(arena, (Input){name, text, next ? (size_t)(next - text) : strlen(text)}, texts);
    }
}

static bool add_cubin(Arena *arena, const Cubin *cubin, FoundTexts *found, Failure *failure) {
    TextHolder holder = {cubin};
    size_t total = 0;
    FOR_EACH (section, cubin->sections) {
        if (!holds_ptx(section)) continue;
        if ((total += cursor_left(&section->bytes)) > MAX_PTX_BYTES)
            return fail(failure, STATUS_BAD_INPUT, "%s: error: it has more than %zu bytes of PTX",
                        cubin->input.name, MAX_PTX_BYTES);
        uint32_t first = found->texts.count;
        add_section(arena, cubin->input.name, section->bytes, &found->texts);
        if (found->texts.count == first + 1)
            LIST_ADD(arena, holder.texts, (EmbeddedText){section->name, first});
    }
    LIST_ADD(arena, found->holders, holder);
    return true;
}

// NVIDIA's device runtime calls private parts of its driver. Heddle has services in its place.
static bool is_device_runtime(const Choice *choice, Input text) {
    static const char private_call[] = " __cuda_syscall_cnp";
    return !choice->is_text &&
           memmem(text.image, text.bytes, private_call, sizeof private_call - 1);
}

static void note_other_code(const Choice *choice, const char *name, Module *module) {
    char note[1024];
    snprintf(
        note, sizeof note,
        "A GPU would run the %s cubin of %.500s, but Heddle runs its PTX for %s, where "
        "__CUDA_ARCH__ may select other code. Build with -lineinfo to keep the cubin's own PTX.",
        target_name(choice->cubin_target).text, name, target_name(choice->entry->target).text);
    LIST_ADD(&module->arena, module->notes, arena_text(&module->arena, note, strlen(note)));
}

enum { MAX_OPTION_BYTES = 1024 };

// Puts one blank around each option and each value, so that they can be found as whole words.
static void separate_words(Cursor options, char words[MAX_OPTION_BYTES]) {
    char *end = stpcpy(words, " ");
    for (; cursor_left(&options) && end + 2 < words + MAX_OPTION_BYTES; options.at++) {
        if (!strchr(" =", *options.at))
            *end++ = *options.at;
        else if (end[-1] != ' ')
            *end++ = ' ';
    }
    memcpy(end, " ", 2);
}

// A recent cubin has a note with the options of ptxas. A PTX entry has those for the driver.
static Compilation compilation_of(const Choice *choice) {
    static const char *const unfused[] = {"-fmad false ", " -O0 ",
                                          " -O 0 ",       " --opt-level 0 ",
                                          " -g ",         " --device-debug ",
                                          " -Ofc max ",   " --Ofast-compile max "};
    static const char limit_option[] = "-maxrregcount ";
    const Cubin *cubin = choice->cubin ? choice->cubin : choice->holder;
    const CubinSection *note = cubin ? cubin_section(cubin, ".note.nv.tkinfo") : NULL;
    char words[MAX_OPTION_BYTES];
    separate_words(note ? note->bytes : choice->entry->ptxas_options, words);
    Compilation compilation = {.has_cubin = cubin};
    for (size_t i = 0; i < COUNT_OF(unfused); i++)
        if (strstr(words, unfused[i])) compilation.forbids_contraction = true;
    const char *limit = strstr(words, limit_option);
    if (limit)
        compilation.max_registers = (uint32_t)strtoul(limit + strlen(limit_option), NULL, 10);
    return compilation;
}

bool find_texts(Arena *scratch, Input input, unsigned sm, Module *module, FoundTexts *found,
                Failure *failure) {
    Choice choice;
    Input text;
    if (!choose_code(scratch, input, sm, &choice, failure)) return false;
    if (choice.holder) {
        if (!add_cubin(scratch, choice.holder, found, failure)) return false;
    } else {
        if (!fatbin_unpack(scratch, choice.entry, &text, failure)) return false;
        if (is_device_runtime(&choice, text)) return true;
        add_text(scratch, text, &found->texts);
    }
    while (found->compilations.count < found->texts.count)
        LIST_ADD(scratch, found->compilations, compilation_of(&choice));
    if (choice.cubin) add_resources(scratch, choice.cubin, &module->arena, &module->resources);
    if (choice.is_other_code) note_other_code(&choice, input.name, module);
    return true;
}

typedef struct {
    Input input;
    unsigned sm;
    Suitability answer;
} Question;

static void assess(void *context, Arena *scratch) {
    Question *question = context;
    Failure ignored;
    Choice choice;
    Input text;
    if (!choose_code(scratch, question->input, question->sm, &choice, &ignored) ||
        choice.fit == FITS)
        return;
    if (!choice.holder && (!fatbin_unpack(scratch, choice.entry, &text, &ignored) ||
                           is_device_runtime(&choice, text)))
        return;
    question->answer = (Suitability){choice.fit, choice.entry->target, choice.entry->is_cubin,
                                     choice.is_text, choice.cubin};
}

bool frontend_assess(Input input, unsigned sm, Suitability *suitability, Failure *failure) {
    Question question = {input, sm, {FITS}};
    bool has_answer = arena_guard(failure, assess, &question);
    *suitability = question.answer;
    return has_answer;
}
