// Heddle and ptxas must agree on which instructions are legal. Each row of the table gives some of
// its spellings, and each of those gives near misses: a modifier is dropped, added or exchanged.
#include "frontend/frontend.h"
#include "tests/unit/harness.h"

#include <fnmatch.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_WORDS = 24, MAX_CASES = 1 << 18, CASES_PER_FILE = 400, FIRST_LINE = 6 };

#define KERNEL_HEAD                                                                        \
    ".version 9.0\n.target %s\n.address_size 64\n.entry k() {\n"                           \
    ".reg .pred p<2>; .reg .b8 r8_<2>; .reg .b16 r16_<2>; .reg .b32 r32_<130>; .reg .b64 " \
    "r64_<9>; .reg .b128 r128_<2>;\n"

typedef struct {
    char words[MAX_WORDS][48];
    unsigned count;
} Spelling;

typedef struct {
    char *text;
    bool is_near_miss, refused_by_ptxas;
} Case;

typedef struct {
    Case *cases;
    size_t count;
    void *seen;
    uint64_t seed;
} Suite;

static size_t below(Suite *suite, size_t bound) {
    return next_random(&suite->seed) % MAX(bound, 1);
}

// One of the words between `separators`, of a text that ends at `end`.
static void pick(Suite *suite, const char *text, const char *end, const char *separators,
                 char *word) {
    size_t seen = 0;
    for (const char *at = text + strspn(text, separators); at < end; at += strspn(at, separators)) {
        size_t length = strcspn(at, separators);
        if (!below(suite, ++seen))
            snprintf(word, sizeof((Spelling){0}.words[0]), "%.*s", (int)length, at);
        at += length;
    }
}

static Spelling spelling_of(Suite *suite, const Form *form) {
    Spelling spelling = {0};
    for (const char *at = form->syntax, *end; *at; at = end + (*end != '\0')) {
        end = strchrnul(at, ' ');
        if (*at != '[' || below(suite, 2))
            pick(suite, at, end, " []|", spelling.words[spelling.count++]);
    }
    return spelling;
}

static char *joined(const Spelling *spelling) {
    char text[sizeof spelling->words], *at = text;
    for (unsigned i = 0; i < spelling->count; i++)
        at = stpcpy(stpcpy(at, i ? "." : ""), spelling->words[i]);
    return strdup(text);
}

// A modifier that some form of the same instruction has.
static void related_word(Suite *suite, const char *name, char *word) {
    size_t seen = 0, length = strlen(name);
    for (const Form *form = forms; form < forms + form_count; form++) {
        const char *rest = strchrnul(form->syntax, ' '), *at = form->syntax;
        while (at < rest && (strncmp(at, name, length) != 0 || !strchr("| ", at[length])))
            at += strcspn(at, "| ") + 1;
        if (at < rest && *rest && form->operands && !below(suite, ++seen))
            pick(suite, rest, strchr(rest, '\0'), " []|", word);
    }
}

// Gives the types that it exchanged, if it did.
static Spelling near_miss(Suite *suite, Spelling spelling, Type *before, Type *after) {
    char word[sizeof spelling.words[0]] = "u32";
    related_word(suite, spelling.words[0], word);
    unsigned at = 1 + (unsigned)below(suite, spelling.count), change = (unsigned)below(suite, 3);
    *after = type_named(word, strlen(word));
    *before = at < spelling.count && change && *after
                  ? type_named(spelling.words[at], strlen(spelling.words[at]))
                  : TYPE_NONE;
    for (unsigned i = 1; i < spelling.count && !*after; i++)
        if (!strcmp(spelling.words[i], word)) change = 0;
    if (!change && at < spelling.count) {
        memmove(spelling.words[at], spelling.words[at + 1], (--spelling.count - at) * sizeof word);
    } else if (change) {
        if ((change == 1 && !*before) || at == spelling.count)
            memmove(spelling.words[at + 1], spelling.words[at],
                    (spelling.count++ - at) * sizeof word);
        memcpy(spelling.words[at], word, sizeof word);
    }
    return spelling;
}

static void write_values(FILE *out, const OperandRule *rule, Type type, bool in_braces) {
    for (unsigned i = 0; i < rule->elements; i++) {
        fputs(i ? "," : in_braces ? "{" : "", out);
        if (type == TYPE_PRED)
            fputs("p0", out);
        else
            fprintf(out, "r%u_%u", MAX(type_bits(type), 8),
                    type_bits(type) < 32 || type_bits(type) > 64 ? i % 2 : i);
    }
    fputs(in_braces ? "}" : rule->must_select ? ".b0" : "", out);
}

static void write_operand(FILE *out, const Opcode *opcode, const OperandRule *rule, Type type) {
    bool is_list = rule->is_tuple || opcode->matrix.k || opcode_has(opcode, "ldmatrix|stmatrix") ||
                   (opcode_has(opcode, "im2col") && type == TYPE_U16 &&
                    rule == opcode->rules + (opcode_has(opcode, "prefetch") ? 1 : 3));
    bool is_scalar =
        opcode->matrix.k &&
        (rule >= opcode->rules + 4 || type == TYPE_B64 || type == TYPE_U32 || type == TYPE_PRED ||
         (opcode->matrix.family == BY_WGMMA && rule >= opcode->rules + 2));
    if (rule->must_sink) {
        fputs("_", out);
    } else if (rule->role == ROLE_IMMEDIATE) {
        fprintf(out, "%ld",
                rule->values                       ? strtol(rule->values, NULL, 10)
                : opcode_has(opcode, "setmaxnreg") ? 32
                                                   : 8);
    } else if (rule->role == ROLE_ADDRESS || rule->role == ROLE_POINTER) {
        fputs("[r64_0]", out);
    } else if (rule->role == ROLE_OBJECT) {
        fputs("[r64_0, ", out), write_values(out, rule, type, true), fputs("]", out);
    } else {
        write_values(out, rule, type, rule->elements > 1 || (is_list && !is_scalar));
        if (rule->must_pair) fputs("|p1", out);
    }
}

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

static void add_case(Suite *suite, const char *spelling, const Opcode *opcode, Type before,
                     Type after) {
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    fputs(spelling, out);
    unsigned written = 0;
    for (const OperandRule *rule = opcode->rules; rule < opcode->rules + opcode->rule_count;
         rule++) {
        if (rule->role >= ROLE_REREAD || (rule->wants_policy ? !strstr(spelling, "cache_hint")
                                                             : rule->optional && below(suite, 2)))
            continue;
        fputs(written++ ? ", " : " ", out);
        write_operand(out, opcode, rule, before && rule->type == before ? after : rule->type);
    }
    fclose(out);
    if (suite->count < MAX_CASES && *(char **)tsearch(text, &suite->seen, by_text) == text)
        suite->cases[suite->count++] = (Case){text, .is_near_miss = spelling != opcode->text};
    else
        free(text);
}

// A near miss gets the operands of the spelling that it nearly is. One that Heddle knows is left
// out: it is some row's spelling, perhaps in an order that only Heddle allows.
static bool add_spelling(Suite *suite, const Spelling *spelling, Opcode *parent, Type before,
                         Type after) {
    char *text = joined(spelling);
    Opcode own;
    size_t stray;
    bool known = opcode_match(text, &own, &stray) == MATCH_FOUND;
    while (known && own.other_operands && below(suite, 2)) own = opcode_alternative(&own);
    if (known && !parent->form && opcode_is_built(&own))
        add_case(suite, text, &own, TYPE_NONE, TYPE_NONE);
    if (!known && parent->form) add_case(suite, text, parent, before, after);
    if (known && !parent->form && opcode_is_built(&own))
        return *parent = own, parent->text = text, true;
    free(text);
    return false;
}

static void generate(Suite *suite, unsigned samples) {
    for (const Form *form = forms; form < forms + form_count; form++) {
        // Labels and calls have tests of their own.
        if (!form->operands || form->op_class == CLASS_BRANCH || form->op_class == CLASS_CALL)
            continue;
        for (unsigned i = 0; i < samples; i++) {
            Spelling spelling = spelling_of(suite, form);
            Opcode parent = {0};
            if (!add_spelling(suite, &spelling, &parent, TYPE_NONE, TYPE_NONE)) continue;
            for (int j = 0; j < 2; j++) {
                Type before, after;
                Spelling missed = near_miss(suite, spelling, &before, &after);
                add_spelling(suite, &missed, &parent, before, after);
            }
            free((char *)parent.text);
        }
    }
}

typedef enum { ACCEPTED, NAMED_LINES, NAMED_NONE } Answer;

static Answer ask_ptxas(const char *ptxas, const char *target, Case *cases, size_t count) {
    char path[] = "/tmp/heddle-legality-XXXXXX", line[1024] = "";
    FILE *file = fdopen(mkstemp(path), "w");
    fprintf(file, KERNEL_HEAD, target);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s%s;\n", cases[i].refused_by_ptxas ? "// " : "", cases[i].text);
    fputs("}\n", file);
    fclose(file);
    char *command = format_text("'%s' -arch=%s -w -o /dev/null %s 2>&1", ptxas, target, path);
    FILE *said = popen(command, "r"); // NOLINT(cert-env33-c)
    bool refused_any = false;
    while (fgets(line, sizeof line, said)) {
        const char *at = strstr(line, ", line ");
        size_t index = at && !strstr(line, "; info") && !strstr(line, "; warning")
                           ? strtoul(at + 7, NULL, 10) - FIRST_LINE
                           : count;
        if (index < count && !cases[index].refused_by_ptxas)
            cases[index].refused_by_ptxas = refused_any = true;
    }
    int status = pclose(said);
    unlink(path);
    free(command);
    return refused_any ? NAMED_LINES : status ? NAMED_NONE : ACCEPTED;
}

// ptxas stops at some errors, so it is asked again without the lines that it has refused. Some
// errors have no line, and are found by halving.
static void judge(const char *ptxas, const char *target, Case *cases, size_t count) {
    Answer answer;
    do answer = ask_ptxas(ptxas, target, cases, count);
    while (answer == NAMED_LINES);
    if (answer == ACCEPTED) return;
    if (count == 1) {
        cases->refused_by_ptxas = true;
        return;
    }
    judge(ptxas, target, cases, count / 2);
    judge(ptxas, target, cases + count / 2, count - count / 2);
}

static bool heddle_accepts(const char *target, const char *text) {
    static Failure failure;
    char *ptx = format_text(KERNEL_HEAD "%s;\n}", target, text);
    Module *module = frontend_load(&(Input){"case", ptx, strlen(ptx)}, 1, 90, &failure);
    module_free(module);
    free(ptx);
    return module;
}

static unsigned count_types(const char *text) {
    unsigned types = 0;
    for (const char *at = text; *(at += strcspn(at, ". ")) == '.';)
        at++, types += type_named(at, strcspn(at, ". ")) != TYPE_NONE;
    return types;
}

// ptxas overlooks some modifiers that the ISA does not give an instruction, or that it requires.
// Heddle refuses these.
static bool is_oversight(const Case *one) {
    const char *text = one->text;
    static const char *const patterns[] = {"fence.*@(sync_restrict::shared|global|shared::)*",
                                           "multimem.@(st|red).*acc::f32*",
                                           "st.async?(.weak).shared?(::cta).[vbusf]*",
                                           "tensormap.cp_fenceproxy.*",
                                           "testp.f@(32|64) *",
                                           "fma.*r[zmp].*bf16*",
                                           "wmma.*m8n8k@(32|128).*f32 *"};
    // It also lets some stores through a kernel's pointer to its parameters pass.
    if (!one->is_near_miss) return !fnmatch("st.*param*", text, 0);
    if (!fnmatch("?(w)mma.*", text, FNM_EXTMATCH) &&
        count_types(text) > (strstr(text, ".store.") || strstr(text, ".load.") ? 1 : 4))
        return true;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!fnmatch(patterns[i], text, FNM_EXTMATCH)) return true;
    return false;
}

static void compare_on(const char *ptxas, const char *target, unsigned samples) {
    Suite suite = {calloc(MAX_CASES, sizeof(Case)), .seed = 1};
    generate(&suite, samples);
    for (size_t first = 0; first < suite.count; first += CASES_PER_FILE)
        judge(ptxas, target, suite.cases + first, MIN(suite.count - first, CASES_PER_FILE));
    size_t legal = 0, oversights = 0;
    for (Case *each = suite.cases; each < suite.cases + suite.count; each++) {
        bool accepted = heddle_accepts(target, each->text);
        // An error on one line can sway ptxas on the next, so it judges a disputed line alone.
        if (accepted == each->refused_by_ptxas)
            each->refused_by_ptxas = false, judge(ptxas, target, each, 1);
        legal += !each->refused_by_ptxas;
        bool overlooked = !accepted && !each->refused_by_ptxas && is_oversight(each);
        oversights += overlooked;
        EXPECT(overlooked || accepted != each->refused_by_ptxas, "%s: only %s accepts %.200s",
               target, each->refused_by_ptxas ? "Heddle" : "ptxas", each->text);
    }
    printf("# %s: %zu forms, of which ptxas accepts %zu; %zu of those by oversight\n", target,
           suite.count, legal, oversights);
    tdestroy(suite.seen, free);
    free(suite.cases);
}

static void ptxas_agrees_on_what_is_legal(void) {
    char *ptxas = find_ptxas();
    const char *more = getenv("HEDDLE_LEGALITY_SAMPLES");
    unsigned samples = more ? (unsigned)strtoul(more, NULL, 10) : 24;
    if (!ptxas) {
        skip("nvcc is not installed");
        return;
    }
    compare_on(ptxas, "sm_90a", samples);
    compare_on(ptxas, "sm_80", samples / 4);
    compare_on(ptxas, "sm_75", samples / 4);
    free(ptxas);
}

void add_legality_tests(void) { ADD_TEST(ptxas_agrees_on_what_is_legal); }
