// Keeps outputs from replacing inputs, or each other, by whatever paths they are named.
#include "cli/inputs.h"

#include <jansson.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Each holds a path, by the identity of its file.
static json_t *inputs, *outputs;

// By the same identities: the buffer that is a file's only reader, and so may be saved back to it.
static json_t *sole_buffers;

// A sweep claims the files of many commands, whose buffers have the same names.
static size_t command_number;

// A file that does not exist yet is known by its folder and its name. Gives NULL for a pipe or a
// device, which holds nothing that could be lost, and for a path that no file can have.
static char *identity_of(const char *path) {
    struct stat status;
    if (!stat(path, &status))
        return S_ISREG(status.st_mode)
                   ? formatted("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
                   : NULL;
    char *target = link_target(path), *identity = NULL;
    const char *name = last_component(target);
    char *folder = formatted("%.*s.", (int)(name - target), target);
    if (!stat(folder, &status))
        identity =
            formatted("%ju:%ju/%s", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, name);
    free(folder);
    free(target);
    return identity;
}

static const char *look_up(const json_t *claims, const char *identity) {
    return json_string_value(json_object_get(claims, identity));
}

static void record(json_t **claims, const char *identity, const char *text) {
    if (!*claims) *claims = checked(json_object());
    json_object_set_new_nocheck(*claims, identity, json_string_nocheck(text));
}

static _Noreturn void refuse_replacing(const char *output, const char *input) {
    if (!strcmp(output, input))
        refuse(output, "this is an input, which an output would replace; write to another file");
    refuse(output, "this is an input, %s, which an output would replace; write to another file",
           input);
}

// Of NAME=FILE.
static char *buffer_of(const char *argument) {
    return formatted("%zu %.*s", command_number, (int)strcspn(argument, "="), argument);
}

// `buffer` is NULL for any other input.
static void claim_read(const char *path, const char *buffer) {
    char *identity = identity_of(path);
    if (!identity) return;
    if (look_up(outputs, identity)) refuse_replacing(look_up(outputs, identity), path);
    if (buffer && !look_up(inputs, identity))
        record(&sole_buffers, identity, buffer);
    else
        json_object_del(sole_buffers, identity);
    record(&inputs, identity, path);
    free(identity);
}

// `buffer` is NULL for any other output.
static void claim_write(const char *path, const char *buffer) {
    check_writable(path);
    char *identity = identity_of(path);
    if (!identity) return;
    const char *input = look_up(inputs, identity), *reader = look_up(sole_buffers, identity);
    bool is_saved_back = buffer && reader && !strcmp(buffer, reader);
    if (input && !is_saved_back) refuse_replacing(path, input);
    if (look_up(outputs, identity)) refuse(path, "two outputs cannot share this file");
    record(&outputs, identity, path);
    free(identity);
}

void claim_input(const char *path) { claim_read(path, NULL); }
void claim_output(const char *path) { claim_write(path, NULL); }

static void claim_visited(void *context, const CommandInput *input) {
    (void)context;
    char *buffer = input->kind == INPUT_BUFFER ? buffer_of(input->argument) : NULL;
    claim_read(input->path, buffer);
    free(buffer);
}

static Words reports_of(const Options *options) {
    const char *paths[] = {options->json,
                           options->csv,
                           options->html,
                           options->sarif,
                           options->timeline,
                           options->plot,
                           options->command == CALIBRATE ? options->out : NULL};
    Words reports = {0};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (paths[i]) add_word(&reports, paths[i]);
    return reports;
}

// NULL where --save has no '=', which `heddle run` refuses.
static const char *saved_path(const Options *options, size_t index) {
    const char *equals = strchr(options->saves.items[index], '=');
    return equals ? equals + 1 : NULL;
}

void check_outputs(const Options *options) {
    command_number++;
    visit_inputs(options, claim_visited, NULL);
    // A program, or the debugger, reads standard input.
    if (options->command == EXEC || options->debugs) claim_input("/dev/stdin");
    Words reports = reports_of(options);
    for (size_t i = 0; i < reports.count; i++) claim_output(reports.items[i]);
    free(reports.items);
    for (size_t i = 0; i < options->saves.count; i++) {
        char *buffer = buffer_of(options->saves.items[i]);
        if (saved_path(options, i)) claim_write(saved_path(options, i), buffer);
        free(buffer);
    }
}

bool writes_standard_output(const Options *options) {
    Words reports = reports_of(options);
    bool writes = false;
    for (size_t i = 0; i < reports.count; i++) writes |= is_standard_output(reports.items[i]);
    for (size_t i = 0; i < options->saves.count; i++)
        writes |= saved_path(options, i) && is_standard_output(saved_path(options, i));
    free(reports.items);
    return writes;
}
