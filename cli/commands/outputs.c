// --save, --expect and --against.
#include "cli/commands/run.h"

#include <stdlib.h>
#include <string.h>

static void *on_host(void *context, size_t bytes) {
    (void)context;
    return checked(calloc(1, bytes + 1));
}

// Takes "NAME=FILE" apart.
static Argument *buffer_and_path(const Run *run, const char *option, const char *text,
                                 const char **path) {
    const char *equals = strchr(text, '=');
    if (!equals) refuse(run->file, "%s needs NAME=FILE, not '%s'", option, text);
    Argument *buffer = buffer_named(run, text, (size_t)(equals - text));
    if (!buffer)
        refuse(run->file, "%s names '%.*s', and no argument is a buffer of that name", option,
               (int)(equals - text), text);
    *path = equals + 1;
    return buffer;
}

static void **copy_buffers(const Run *run) {
    void **copies = checked(calloc(run->count + 1, sizeof *copies));
    for (size_t i = 0; i < run->count; i++) {
        const Array *array = &run->arguments[i].array;
        if (run->arguments[i].name)
            copies[i] = memcpy(on_host(NULL, array->bytes), array->data, array->bytes);
    }
    return copies;
}

static void restore_buffers(const Run *run, void *const *copies) {
    for (size_t i = 0; i < run->count; i++) {
        const Array *array = &run->arguments[i].array;
        if (!copies[i]) continue;
        memcpy(array->data, copies[i], array->bytes);
        heddle_note_write(run->device, array->data, NULL, array->bytes);
    }
}

static void free_copies(const Run *run, void **copies) {
    for (size_t i = 0; copies && i < run->count; i++) free(copies[i]);
    free(copies);
}

static void prepare_rival(Run *run, Outputs *outputs) {
    const Options *options = run->options;
    outputs->rival_sources = read_sources(run->gpu, options->against, &options->links);
    heddle_kernel *rival = outputs->rival =
        load_kernel(run, &outputs->rival_sources, heddle_kernel_symbol(run->kernel));
    bool is_alike = heddle_kernel_parameter_count(rival) == run->count;
    for (size_t i = 0; is_alike && i < run->count; i++)
        is_alike = heddle_kernel_parameter(rival, i).bytes ==
                   heddle_kernel_parameter(run->kernel, i).bytes;
    if (!is_alike)
        refuse(options->against, "%.200s does not take the same parameters as %.200s",
               heddle_kernel_name(rival), heddle_kernel_name(run->kernel));
    require(heddle_launch_check(rival, &options->shape));
}

Outputs outputs_prepare(Run *run) {
    const Options *options = run->options;
    const char *path;
    for (size_t i = 0; i < options->saves.count; i++)
        buffer_and_path(run, "--save", options->saves.items[i], &path);
    Outputs outputs = {checked(calloc(options->expects.count + 1, sizeof(Array)))};
    for (size_t i = 0; i < options->expects.count; i++) {
        Argument *buffer = buffer_and_path(run, "--expect", options->expects.items[i], &path);
        outputs.expected[i] = array_read(path, on_host, NULL);
        make_comparable(&buffer->array, &outputs.expected[i], buffer->name, path, options);
    }
    if (options->against) prepare_rival(run, &outputs);
    if (options->against || options->expects.count) outputs.inputs = copy_buffers(run);
    return outputs;
}

// The kernel runs once more, since following every write would slow down the runs that match.
static json_t *seek_writer(Run *run, const Outputs *outputs, const char *element) {
    json_t *writer = NULL;
    restore_buffers(run, outputs->inputs);
    run->writer = &writer;
    heddle_launch_seeking(load_kernel(run, &run->sources, NULL), &run->options->shape, run->values,
                          element);
    run->writer = NULL;
    return writer;
}

static void compare(Run *run, const Outputs *outputs, const Argument *buffer, const char *got,
                    const Array *expected, const char *path) {
    Mismatch mismatch = find_mismatch(got, expected, buffer->name, run->options);
    if (!mismatch.count) {
        fprintf(run->text, "%s matches %s\n", buffer->name, path);
        return;
    }
    const char *element = (const char *)buffer->array.data + mismatch.offset;
    json_t *finding = seek_writer(run, outputs, element);
    bool is_repeated = !memcmp(element, got + mismatch.offset, expected->element->bytes);
    char *message = formatted("%s. %s%s%s\n%s", mismatch.summary,
                              finding ? "It was last written by " : "No thread wrote it",
                              text_at(finding, "message"),
                              is_repeated ? "" : ", in a rerun that gave it another value",
                              mismatch.histogram),
         *bare = checked(heddle_finding_json(
             &(heddle_finding){"mismatch", "", heddle_kernel_name(run->kernel)}));
    if (!finding) finding = checked(json_loads(bare, 0, NULL));
    json_object_set_new(finding, "message", text_value(message));
    json_object_set_new(finding, "count", json_integer((json_int_t)mismatch.count));
    findings_add(&run->report.findings, finding);
    json_decref(finding);
    free(bare), free(message), free(mismatch.summary), free(mismatch.histogram);
}

static void compare_with_rival(Run *run, const Outputs *outputs, void *const *results) {
    restore_buffers(run, outputs->inputs);
    if (!launch_kernel(run, outputs->rival)) return;
    void **rivals = copy_buffers(run);
    for (size_t i = 0; i < run->count; i++) {
        const Argument *buffer = &run->arguments[i];
        Array expected = array_typed(buffer->array);
        expected.data = rivals[i];
        if (buffer->name)
            compare(run, outputs, buffer, results[i], &expected, run->options->against);
    }
    free_copies(run, rivals);
}

void outputs_deliver(Run *run, const Outputs *outputs) {
    const Options *options = run->options;
    const char *path;
    for (size_t i = 0; i < options->saves.count; i++) {
        const Array *array = &buffer_and_path(run, "--save", options->saves.items[i], &path)->array;
        heddle_note_read(run->device, array->data, array->bytes);
        array_write(array, path);
    }
    if (!outputs->inputs) return;
    void **results = copy_buffers(run);
    for (size_t i = 0; i < options->expects.count; i++) {
        const Array *array =
            &buffer_and_path(run, "--expect", options->expects.items[i], &path)->array;
        heddle_note_read(run->device, array->data, array->bytes);
    }
    for (size_t i = 0; i < options->expects.count; i++) {
        const Argument *buffer = buffer_and_path(run, "--expect", options->expects.items[i], &path);
        compare(run, outputs, buffer, results[buffer - run->arguments], &outputs->expected[i],
                path);
    }
    if (outputs->rival) compare_with_rival(run, outputs, results);
    free_copies(run, results);
}

void outputs_free(const Run *run, Outputs *outputs) {
    for (size_t i = 0; i < run->options->expects.count; i++) free(outputs->expected[i].data);
    free(outputs->expected);
    free_copies(run, outputs->inputs);
    free_sources(&outputs->rival_sources);
}
