// The command's readers. This stands in for main.c and files.c, so that the input is every file,
// and a refusal comes back here. What a reader held by then is leaked.
#include "cli/arrays/arrays.h"
#include "cli/findings/findings.h"
#include "cli/reports/result.h"
#include "cli/studies/exports.h"
#include "cli/studies/matching.h"
#include "tests/fuzz/fuzz.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf refusal;
static Contents input;
static void *array_data;

void refuse(const char *file, const char *format, ...) {
    (void)file, (void)format;
    longjmp(refusal, 1);
}

Contents read_file(const char *path, size_t limit) {
    (void)path, (void)limit;
    return input;
}

void free_contents(Contents *contents) { (void)contents; }

static FILE *nowhere(void) {
    static FILE *file;
    return file ? file : (file = checked(fopen("/dev/null", "we")));
}

Output open_output(const char *path) { return (Output){nowhere(), path}; }
void close_output(Output *output) { (void)output; }

static void attempt(void (*read)(void), const char *data, size_t bytes) {
    input = (Contents){(char *)data, bytes};
    if (!setjmp(refusal)) read();
}

static void *allocate(void *context, size_t bytes) {
    (void)context;
    free(array_data);
    return array_data = checked(calloc(bytes ? bytes : 1, 1));
}

static void read_npy(void) {
    Array array = array_read("input.npy", allocate, NULL);
    array_write(&array, "output.npy");
}

static void read_measurements(void) {
    json_t *measured = read_export("input.csv", &(Options){0}), *pairs = json_array(),
           *rest = json_object(),
           *result =
               json_pack("{s:[{s:s,s:f}]}", "launches", "kernel", "k<1>(int)", "seconds", 1.0);
    match_launches(result, measured, pairs, rest, rest);
    json_decref(measured), json_decref(pairs), json_decref(rest), json_decref(result);
}

static void read_saved(void) {
    json_t *result = read_result("input.json"), *both = json_pack("[o,O]", result, result);
    rework_result(result, "result.json");
    print_summary(result, nowhere());
    print_comparison(both, &(Words){(const char *[]){"a", "b"}, 2}, nowhere());
    write_csv("output.csv", result);
    write_html("output.html", both, NULL);
    write_sarif("output.sarif", &(Findings){json_object_get(result, "findings")});
    json_decref(both);
}

void fuzz_npy(const char *data, size_t bytes) { attempt(read_npy, data, bytes); }
void fuzz_export(const char *data, size_t bytes) { attempt(read_measurements, data, bytes); }
void fuzz_result(const char *data, size_t bytes) { attempt(read_saved, data, bytes); }
