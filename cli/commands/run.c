#include "cli/commands/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// False for a finding that is suppressed.
static bool add_record(Run *run, char *record) {
    bool counts = report_add(&run->report, checked(record));
    free(record);
    return counts;
}

static void on_launch(void *run, const heddle_launch_record *record) {
    add_record(run, heddle_launch_json(record));
}
static bool on_finding(void *context, const heddle_finding *finding,
                       const heddle_launch_record *running) {
    (void)running; // The command takes no snapshots.
    Run *run = context;
    char *record = checked(heddle_finding_json(finding));
    if (!run->writer) return add_record(run, record);
    json_decref(*run->writer);
    *run->writer = checked(json_loads(record, 0, NULL));
    free(record);
    return true;
}
static void on_refusal(void *run, const char *kernel, const char *message, uint64_t count) {
    report_refused_launch(&((Run *)run)->report, kernel, "an error of the device runtime", message,
                          count);
}
static void on_event(void *run, const heddle_event *event) {
    add_record(run, heddle_event_json(event));
}
static void on_print(void *run, const char *text, size_t bytes) {
    fwrite(text, 1, bytes, ((Run *)run)->text);
}

static void *on_device(void *context, size_t bytes) {
    Run *run = context;
    void *pointer;
    if (heddle_allocate(run->device, bytes, run->allocating, &pointer))
        refuse(run->file, "the buffer '%s': %s", run->allocating, heddle_error());
    heddle_track(run->device, pointer, bytes, true);
    heddle_note_write(run->device, pointer, NULL, bytes);
    return pointer;
}

// `like` is the symbol of the kernel that it will be compared with, or NULL.
static heddle_kernel *choose_kernel(const Run *run, heddle_module *module, const char *file,
                                    const char *like) {
    size_t count = heddle_module_describe(module).kernel_count;
    const char *name = run->options->kernel ? run->options->kernel : like;
    heddle_kernel *kernel = heddle_module_kernel(module, 0);
    if (!count) refuse(file, "it has no kernel");
    if (name && (count > 1 || !like))
        require(heddle_module_find(module, name, &kernel));
    else if (count > 1)
        refuse(file, "it has %zu kernels; choose one with --kernel (`heddle inspect` lists them)",
               count);
    return kernel;
}

Argument *buffer_named(const Run *run, const char *name, size_t length) {
    for (Argument *argument = run->arguments; argument < run->arguments + run->count; argument++)
        if (argument->name && strlen(argument->name) == length &&
            !memcmp(argument->name, name, length))
            return argument;
    return NULL;
}

// Each number has random fills of its own.
static Array make_array(Run *run, size_t number, const char *name, const char *source) {
    Array array;
    run->allocating = name;
    if (array_from_description(&array, source, run->options->seed + (number << 48), run->file,
                               on_device, run))
        return array;
    if (strchr(source, ':') && access(source, F_OK))
        refuse(run->file,
               "'%s' is neither a file nor TYPE:SHAPE; the types are e4m3 e5m2 f16 bf16 f32 f64 s8 "
               "s16 s32 "
               "s64 u8 u16 u32 u64 bool",
               source);
    return array_read(source, on_device, run);
}

static void make_buffer(Run *run, size_t index, const char *text) {
    const char *source = strchr(text, '=') + 1;
    size_t length = (size_t)(source - 1 - text);
    if (!length || buffer_named(run, text, length))
        refuse(run->file, "'%s' needs a name of its own", text);
    Argument *argument = &run->arguments[index];
    argument->name = checked(strndup(text, length));
    argument->array = make_array(run, index, argument->name, source);
}

// One channel, sampled as the PTX declares.
static void bind_texture(Run *run, heddle_module *module, size_t index) {
    const char *text = run->options->textures.items[index], *equals = strchr(text, '=');
    if (!equals) refuse(run->file, "--texture needs NAME=BUFFER, not '%s'", text);
    char *name = checked(strndup(text, (size_t)(equals - text)));
    Array array = make_array(run, run->options->arguments.count - 1 + index, name, equals + 1);
    if (!array.element || !array.rank || array.rank > 3 || array.bytes > INT32_MAX)
        refuse(run->file,
               "the texture '%s' needs a type, one to three dimensions, and less than 2 GiB", name);
    heddle_texture texture;
    require(heddle_module_reference(module, name, &texture));
    texture.data = array.data, texture.type = array.element->name, texture.channels = 1;
    texture.is_linear_memory = array.rank == 1 && !texture.filters &&
                               !texture.normalized_coordinates && !texture.address[0];
    for (size_t i = 0; i < array.rank; i++)
        texture.size[i] = (uint32_t)array.shape[array.rank - 1 - i];
    require(heddle_module_bind(module, name, &texture));
    free(name);
}

// An untyped parameter takes a float where the number is written as one.
static uint64_t parse_scalar(const Run *run, size_t index, heddle_parameter parameter,
                             const char *text) {
    char name[8];
    bool untyped = *parameter.type == 'b';
    snprintf(name, sizeof name, "%c%zu", untyped ? 'u' : *parameter.type, 8 * parameter.bytes);
    const Element *element = parameter.is_array ? NULL : element_named(name, strlen(name));
    if (!element)
        refuse(run->file,
               "parameter %zu is a struct of %zu bytes; give them as NAME=FILE or "
               "NAME=TYPE:SHAPE:FILL, not '%s'",
               index + 1, parameter.bytes, text);
    uint64_t bits;
    if (element_parse(element, text, true, &bits)) return bits;
    *name = 'f';
    element = element_named(name, strlen(name));
    if (untyped && element && strpbrk(text, ".einf") && element_parse(element, text, true, &bits))
        return bits;
    refuse(run->file, "parameter %zu is .%s, and '%s' is not a number of that type%s", index + 1,
           parameter.type, text,
           parameter.bytes == 8 ? ", nor a buffer such as x=f32:1000 or x=x.npy" : "");
}

// Returns where the parameter's value lies.
static void *take_argument(Run *run, size_t index, const char *text) {
    heddle_parameter parameter = heddle_kernel_parameter(run->kernel, index);
    Argument *own = &run->arguments[index], *buffer = buffer_named(run, text, strlen(text));
    if (strchr(text, '=')) make_buffer(run, index, text), buffer = own;
    if (!buffer) {
        own->bits = parse_scalar(run, index, parameter, text);
        return &own->bits;
    }
    if (parameter.is_array && buffer->array.bytes != parameter.bytes)
        refuse(run->file, "parameter %zu is a struct of %zu bytes, and '%s' has %zu", index + 1,
               parameter.bytes, text, buffer->array.bytes);
    if (!parameter.is_array && (parameter.bytes != sizeof(void *) || *parameter.type == 'f'))
        refuse(run->file, "parameter %zu is .%s, not a pointer; it takes a number, not '%s'",
               index + 1, parameter.type, text);
    return parameter.is_array ? buffer->array.data : &buffer->array.data;
}

static void **take_arguments(Run *run) {
    size_t given = run->options->arguments.count - 1;
    run->count = heddle_kernel_parameter_count(run->kernel);
    if (given != run->count)
        refuse(run->file, "%.300s takes %zu argument%s, not %zu; `heddle inspect` lists them",
               heddle_kernel_name(run->kernel), run->count, run->count == 1 ? "" : "s", given);
    run->arguments = checked(calloc(run->count + 1, sizeof *run->arguments));
    void **values = checked(calloc(run->count + 1, sizeof *values));
    for (size_t i = 0; i < run->count; i++)
        values[i] = take_argument(run, i, run->options->arguments.items[i + 1]);
    return values;
}

heddle_kernel *load_kernel(Run *run, const Sources *sources, const char *like) {
    heddle_module *module = load_sources(run->device, sources);
    for (size_t i = 0; heddle_module_note(module, i); i++)
        report_note(&run->report, "%s", heddle_module_note(module, i));
    heddle_kernel *kernel =
        choose_kernel(run, module, like ? run->options->against : run->file, like);
    for (size_t i = 0; i < run->options->textures.count; i++) bind_texture(run, module, i);
    return kernel;
}

bool launch_kernel(Run *run, heddle_kernel *kernel) {
    interrupt_on_signal(run->options->debugs ? NULL : run->device);
    heddle_status status = heddle_launch(kernel, &run->options->shape, run->values);
    interrupt_on_signal(NULL);
    if (status < HEDDLE_ILLEGAL_ADDRESS || !json_object_size(run->report.findings.by_site))
        require(status);
    return !status && !was_interrupted();
}

static void create_device(Run *run) {
    const Options *options = run->options;
    heddle_options wanted = {options->timing,
                             options->threads,
                             on_launch,
                             NULL,
                             on_print,
                             run,
                             .flushes_caches = options->flushes_caches,
                             options->watched_sm,
                             options->timeline ? on_event : NULL,
                             options->has_pipeline ? on_print : NULL,
                             options->first_cycle,
                             options->last_cycle,
                             options->choice,
                             "ptxas",
                             options->estimates_registers,
                             options->checking,
                             options->supervision};
    if (options->traces) wanted.checking.trace = run->text;
    if (options->debugs) wanted.checking.commands = stdin, wanted.checking.answers = run->text;
    require(heddle_device_create(run->gpu, &wanted, &run->device));
    heddle_device_monitor(run->device, &(heddle_monitor){on_finding, .on_refusal = on_refusal});
}

static int run_kernel(const Options *options) {
    if (!options->arguments.count) refuse(NULL, "which file? Try `heddle run --help`");
    Run run = {options, options->arguments.items[0], .report = report_begin(options),
               .text = writes_standard_output(options) ? stderr : stdout};
    run.gpu = load_gpu(options, options->gpu);
    create_device(&run);
    run.sources = read_sources(run.gpu, run.file, &options->links);
    run.kernel = load_kernel(&run, &run.sources, NULL);
    if (!options->has_grid || !options->has_block)
        refuse(run.file, "a launch needs --grid and --block");
    heddle_resources resources;
    require(heddle_kernel_resources(run.kernel, &options->shape, &resources));
    run.values = take_arguments(&run);
    Outputs outputs = outputs_prepare(&run);

    bool is_finished = launch_kernel(&run, run.kernel);
    heddle_check_heap(run.device);
    if (is_finished) outputs_deliver(&run, &outputs);
    bool has_failed = report_end(&run.report, run.gpu, run.text);

    outputs_free(&run, &outputs);
    for (size_t i = 0; i < run.count; i++) free(run.arguments[i].name);
    free(run.values), free(run.arguments);
    free_sources(&run.sources);
    heddle_device_destroy(run.device);
    heddle_gpu_free(run.gpu);
    return has_failed ? EXIT_FINDINGS : 0;
}

// `heddle debug` leads here too, and the command decides which arguments are files.
int command_run(const Options *options) {
    Options as_run = *options;
    as_run.command = RUN;
    return run_kernel(&as_run);
}
