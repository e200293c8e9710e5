#include "cli/findings/findings.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_FRAMES = 8, SHOWN_NAME_BYTES = 160, SHOWN_KERNEL_BYTES = 400 };

Findings findings_begin(const Options *options) {
    Findings findings = {checked(json_array()), checked(json_array()), checked(json_object()),
                         checked(json_array()), checked(json_object())};
    for (size_t i = 0; i < options->suppressions.count; i++)
        suppressions_read(findings.rules, options->suppressions.items[i]);
    return findings;
}

static void print_place(const json_t *place) {
    bool has_source = json_object_get(place, "file");
    if (!has_source && number_at(place, "ptx_line") == 0) return;
    fputs(", at ", stderr);
    print_text(stderr, text_at(place, has_source ? "file" : "ptx_file"));
    fprintf(stderr, ":%.0f", number_at(place, has_source ? "line" : "ptx_line"));
}

static void print_stack(const json_t *stack) {
    size_t depth = json_array_size(stack);
    for (size_t i = 0; i < depth; i++) {
        if (i == SHOWN_FRAMES && depth > i + 2) fputs("    ...\n", stderr), i = depth - 1;
        fputs(i ? "    from " : "    in ", stderr);
        print_clipped(stderr, text_at(json_array_get(stack, i), "function"), SHOWN_NAME_BYTES);
        print_place(json_array_get(stack, i));
        fputc('\n', stderr);
    }
}

static void print_finding(const json_t *finding) {
    const char *message = text_at(finding, "message"), *kernel = text_at(finding, "kernel");
    const json_t *stack = json_object_get(finding, "stack"),
                 *related = json_object_get(finding, "related");
    bool placed = number_at(finding, "ptx_line") > 0;
    if (placed) {
        print_text(stderr, text_at(finding, "ptx_file"));
        fprintf(stderr, ":%.0f:%.0f: error: ", number_at(finding, "ptx_line"),
                number_at(finding, "ptx_column"));
    } else if (!strstr(message, ": error: ")) {
        fputs("heddle: error: ", stderr);
    }
    if (strcmp(text_at(finding, "kind"), "unsupported") != 0)
        print_text(stderr, text_at(finding, "kind")), fputs(": ", stderr);
    print_text(stderr, message);
    if (placed) {
        fputs("\n    ", stderr);
        print_text(stderr, text_at(finding, "ptx_text"));
        fputs("\n    ^", stderr);
    }
    if (*kernel) fputs("\n  in ", stderr), print_clipped(stderr, kernel, SHOWN_KERNEL_BYTES);
    if (*kernel && json_object_get(finding, "file")) print_place(finding);
    if (placed && number_at(finding, "count") > 1 &&
        strcmp(text_at(finding, "kind"), "mismatch") != 0)
        fprintf(stderr, "; %.0f times", number_at(finding, "count"));
    fputc('\n', stderr);
    if (json_array_size(stack) > !!*kernel) print_stack(stack);
    if (json_array_size(json_object_get(related, "stack")) > 1) {
        fputs("  ", stderr), print_text(stderr, text_at(related, "role")), fputs(":\n", stderr);
        print_stack(json_object_get(related, "stack"));
    }
}

// The same from any launch. One without a place is told by its message.
static char *site_of(const json_t *finding) {
    const json_t *stack = json_object_get(finding, "stack");
    bool is_placed = json_array_size(stack) && strcmp(text_at(finding, "kind"), "mismatch") != 0;
    json_t *site = checked(json_pack(
        "[s,s,O?,O?,s]", text_at(finding, "kind"), text_at(finding, "kernel"), stack,
        json_object_get(finding, "related"), is_placed ? "" : text_at(finding, "message")));
    char *text = checked(json_dumps(site, JSON_COMPACT));
    json_decref(site);
    return text;
}

void findings_show(Findings *findings, json_t *finding) {
    bool is_hidden = is_suppressed(findings->rules, finding);
    json_array_append(is_hidden ? findings->suppressed : findings->kept, finding);
    bool is_limit = !strcmp(text_at(finding, "kind"), "limit");
    if (!is_hidden && (is_limit || json_array_size(findings->kept) <= SHOWN_FINDINGS))
        print_finding(finding);
}

bool findings_add(Findings *findings, json_t *finding) {
    place_host_calls(findings->host_frames, finding);
    char *site = site_of(finding);
    json_t *earlier = json_object_get(findings->by_site, site);
    if (earlier) {
        json_object_set_new(
            earlier, "count",
            json_integer((json_int_t)(number_at(earlier, "count") + number_at(finding, "count"))));
    } else {
        json_object_set(findings->by_site, site, finding);
        findings_show(findings, finding);
    }
    free(site);
    return !is_suppressed(findings->rules, finding);
}

void findings_summarise(const Findings *findings, FILE *out) {
    size_t kept = json_array_size(findings->kept),
           suppressed = json_array_size(findings->suppressed);
    if (!kept && !suppressed) return;
    fprintf(out, "%zu finding%s", kept, kept == 1 ? "" : "s");
    if (suppressed) fprintf(out, ", and %zu suppressed", suppressed);
    fputs(kept > SHOWN_FINDINGS ? "; --json has them all\n" : "\n", out);
}

void findings_free(Findings *findings) {
    json_decref(findings->kept), json_decref(findings->suppressed), json_decref(findings->by_site);
    json_decref(findings->rules), json_decref(findings->host_frames);
}
