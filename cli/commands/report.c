// heddle report.
#include "cli/findings/findings.h"
#include "cli/reports/result.h"

static void print_one(const json_t *result, const Options *options, FILE *out) {
    Findings findings = findings_begin(options);
    const json_t *all = json_object_get(result, "findings");
    for (size_t i = 0; i < json_array_size(all); i++)
        findings_show(&findings, json_array_get(all, i));
    print_summary(result, out);
    findings_summarise(&findings, out);
    if (options->sarif) write_sarif(options->sarif, &findings);
    if (options->csv) write_csv(options->csv, result);
    findings_free(&findings);
}

int command_report(const Options *options) {
    const Words *paths = &options->arguments;
    if (!paths->count || paths->count > 2)
        refuse(NULL, "`heddle report` takes a result of --json, or two to compare");
    if (paths->count == 2 && (options->csv || options->sarif))
        refuse(NULL, "--csv and --sarif are of one result");
    check_outputs(options);
    json_t *results = checked(json_array());
    for (size_t i = 0; i < paths->count; i++) {
        json_t *result = read_result(paths->items[i]);
        rework_result(result, paths->items[i]);
        json_array_append_new(results, result);
    }
    FILE *out = writes_standard_output(options) ? stderr : stdout;
    if (paths->count == 2)
        print_comparison(results, paths, out);
    else
        print_one(json_array_get(results, 0), options, out);
    if (options->html) write_html(options->html, results, NULL);
    json_decref(results);
    return 0;
}
