// Makes docs/support.md from the instruction table, and checks that the file is current.
#include "ptx/ir/opcode.h"
#include "tests/unit/harness.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *family, *syntax;
    unsigned target;
} rows[] = {
#define FAMILY(name) {.family = (name)},
#define FORM(syntax, operands, sm, op_class, semantics) {NULL, syntax, sm},
#define NOT_BUILT(syntax) {NULL, syntax, 0},
#define ILLEGAL(syntax)
#include "ptx/ir/forms.def"
};

// A long list of choices, such as wgmma's shapes, is cut short.
static void write_group(FILE *out, const char *group, size_t length) {
    enum { MOST_CHOICES = 16 };
    size_t choices = 1;
    for (size_t i = 0; i < length; i++) choices += group[i] == '|';
    if (choices > MOST_CHOICES)
        fprintf(out, "%.*s…", (int)strcspn(group, "|"), group);
    else
        for (size_t i = 0; i < length; i++)
            fprintf(out, "%s%c", group[i] == '|' ? "\\" : "", group[i]);
}

static void write_row(FILE *out, const char *syntax, unsigned target) {
    fputs("| `", out);
    for (const char *at = syntax, *end; *at; at = end + (*end != '\0')) {
        end = strchrnul(at, ' ');
        write_group(out, at, (size_t)(end - at));
        fputs(*end ? " " : "` | ", out);
    }
    if (target)
        fprintf(out, "sm_%u%s%s |\n", target & SM_MASK, target & SUFFIXED ? "a" : "",
                target & NO_LATER         ? " only"
                : target & RETIRED        ? ", before sm_70"
                : target & BEFORE_ISA_6_5 ? ", before ISA 6.5"
                                          : "");
    else
        fputs("refused |\n", out);
}

void write_support_table(FILE *out) {
    fputs("# Supported instructions\n\n"
          "`make support-table` writes this page from [`ptx/ir/forms.def`](../ptx/ir/forms.def). A "
          "row "
          "has a name and\ngroups of modifiers: `a|b` needs one of them, and `[a|b]` allows one. "
          "Some "
          "modifiers, such as scopes and\ncache hints, need a later target than their row. "
          "[instructions.md](instructions.md) says what the results are.\n",
          out);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].family)
            fprintf(out, "\n## %s\n\n| Form | Target |\n|---|---|\n", rows[i].family);
        else
            write_row(out, rows[i].syntax, rows[i].target);
    }
}

static void the_support_table_is_current(void) {
    char *saved = read_text("docs/support.md"), *fresh;
    size_t length;
    FILE *out = open_memstream(&fresh, &length);
    write_support_table(out);
    fclose(out);
    EXPECT(!strcmp(saved, fresh), "docs/support.md is stale; run `make support-table`");
    free(saved), free(fresh);
}

void add_support_tests(void) { ADD_TEST(the_support_table_is_current); }
