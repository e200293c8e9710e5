// Reads the command line.
#include "cli/usage.h"
#include "runtime/loader/environment.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_CODE = 256, MAX_THREADS = 1024 };

static uint64_t whole(int option, const char *text, uint64_t least, uint64_t most) {
    uint64_t value;
    if (!parse_whole(text, NULL, &value) || value < least || value > most)
        refuse(NULL, "--%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
               option_table[option].name, least, most, text);
    return value;
}

static double tolerance(int option, const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || (*end && !(option == MAX_ERROR && !strcmp(end, "%"))) || !(value >= 0) ||
        isinf(value))
        refuse(NULL, "--%s needs a number that is not negative, not '%s'",
               option_table[option].name, text);
    return value;
}

static double seconds_in(const char *text) {
    char *unit;
    double value = strtod(text, &unit), scale = !*unit || !strcmp(unit, "s") ? 1
                                                : !strcmp(unit, "ms")        ? 1e-3
                                                : !strcmp(unit, "m")         ? 60
                                                : !strcmp(unit, "h")         ? 3600
                                                                             : 0;
    if (!(value * scale >= 1e-3 && value * scale <= 1e9))
        refuse(NULL, "--timeout needs a time of 1 ms or more, such as 30, 0.5 or 10m; not '%s'",
               text);
    return value * scale;
}

static heddle_dim3 sizes(int option, const char *text) {
    uint32_t size[] = {1, 1, 1};
    const char *at = text;
    for (int i = 0; i < 3; i++, at++) {
        uint64_t value;
        if (!parse_whole(at + strspn(at, " "), &at, &value) || value > UINT32_MAX) break;
        size[i] = (uint32_t)value;
        if (!*at) return (heddle_dim3){size[0], size[1], size[2]};
        if (*at != ',' && *at != 'x') break;
    }
    refuse(NULL, "--%s needs one to three sizes below 2^32, such as 256 or 16,16; not '%s'",
           option_table[option].name, text);
}

static void take_cycles(Options *options, const char *text) {
    const char *rest;
    bool is_good = parse_whole(text, &rest, &options->first_cycle);
    options->last_cycle = options->first_cycle;
    if (is_good && *rest)
        is_good =
            (*rest == '-' || *rest == ':') && parse_whole(rest + 1, NULL, &options->last_cycle);
    if (!is_good || options->last_cycle < options->first_cycle)
        refuse(NULL, "--pipeline needs a cycle or a range, such as 500 or 500-520; not '%s'", text);
    options->has_pipeline = true;
}

static void take_checks(Options *options, const char *list) {
    unsigned checks;
    require(heddle_checks_parse(list, &checks));
    options->checking.checks |= checks;
}

static void take_requirement(Options *options, const char *answer) {
    options->requires_cuda = !strcasecmp(answer, "yes");
    options->has_requirement = true;
    if (!options->requires_cuda && strcasecmp(answer, "no") != 0)
        refuse(NULL, "--require-cuda-init needs yes or no, not '%s'", answer);
}

static void take(Options *options, int option, const char *value) {
    switch (option) {
    case KERNEL: options->kernel = value; break;
    case GRID: options->shape.grid = sizes(option, value), options->has_grid = true; break;
    case BLOCK: options->shape.block = sizes(option, value), options->has_block = true; break;
    case CLUSTER: options->shape.cluster = sizes(option, value); break;
    case LINK: add_word(&options->links, value); break;
    case TEXTURE: add_word(&options->textures, value); break;
    case SHARED: options->shape.shared_bytes = whole(option, value, 0, SIZE_MAX); break;
    case SAVE: add_word(&options->saves, value); break;
    case EXPECT: add_word(&options->expects, value); break;
    case AGAINST: options->against = value; break;
    case CHECK: take_checks(options, value); break;
    case SCHEDULES:
        options->checking.schedules = (unsigned)whole(option, value, 0, UINT16_MAX);
        break;
    case SCHEDULE: options->checking.schedule = whole(option, value, 0, UINT64_MAX); break;
    case SUPPRESS: add_word(&options->suppressions, value); break;
    case REQUIRE_CUDA: take_requirement(options, value); break;
    case SARIF: options->sarif = value; break;
    case TRACE: options->traces = true; break;
    case TRACE_BLOCK: options->checking.traced_block = value, options->traces = true; break;
    case TRACE_WARP: options->checking.traced_warp = value, options->traces = true; break;
    case TRACE_LINE: options->checking.traced_lines = value, options->traces = true; break;
    case ULP: options->ulp = whole(option, value, 0, UINT64_MAX), options->has_ulp = true; break;
    case RTOL: options->rtol = tolerance(option, value), options->has_tolerance = true; break;
    case ATOL: options->atol = tolerance(option, value), options->has_tolerance = true; break;
    case SEED: options->seed = whole(option, value, 0, UINT64_MAX); break;
    case GPU: options->gpu = value; break;
    case SET: add_word(&options->sets, value); break;
    case TIMING: options->timing = true; break;
    case FLUSH: options->flushes_caches = true; break;
    case PROFILE: options->profiles = options->flushes_caches = true; break;
    case SKIP: options->choice.skip = whole(option, value, 0, INT64_MAX); break;
    case COUNT: options->choice.count = whole(option, value, 1, INT64_MAX); break;
    case INVOCATIONS: options->choice.invocations = whole(option, value, 1, INT64_MAX); break;
    case STOP: options->stops = true; break;
    case SAMPLE: options->choice.samples = true; break;
    case SAMPLE_ONLY: options->choice.samples = options->choice.skips_the_rest = true; break;
    case ESTIMATE: options->estimates_registers = true; break;
    case LOWERED: options->shows_lowered = true; break;
    case MAX_ERROR:
        options->max_error = tolerance(option, value), options->has_max_error = true;
        break;
    case DECIMAL: options->decimal = value; break;
    case PLOT: options->plot = value; break;
    case OUT: options->out = value; break;
    case FIT: add_word(&options->fits, value); break;
    case VARY: add_word(&options->varies, value); break;
    case METRIC: add_word(&options->metrics, value); break;
    case JOBS: options->jobs = (unsigned)whole(option, value, 1, UINT16_MAX); break;
    case SLURM: options->slurm = value; break;
    case POINT: options->point = whole(option, value, 0, UINT32_MAX) + 1; break;
    case PIPELINE: take_cycles(options, value); break;
    case TIMELINE: options->timeline = value; break;
    case SM: options->watched_sm = (unsigned)whole(option, value, 0, UINT16_MAX); break;
    case THREADS: options->threads = (unsigned)whole(option, value, 1, MAX_THREADS); break;
    case DEVICES: options->devices = (unsigned)whole(option, value, 1, MAX_DEVICES); break;
    case TIMEOUT: options->supervision.timeout = seconds_in(value); break;
    case MAX_INSTRUCTIONS:
        options->supervision.max_instructions = whole(option, value, 1, INT64_MAX);
        break;
    case CSV: options->csv = value; break;
    case HTML: options->html = value; break;
    default: options->json = value;
    }
}

// Only options have two dashes, so `-2.5` and `-inf` are arguments.
static bool is_option(const char *word) { return !strncmp(word, "--", 2) || !strcmp(word, "-h"); }

static _Noreturn void refuse_option(Command command, const char *name, const char *word) {
    const char *known[OPTION_COUNT + 1] = {0};
    for (int i = 0, used = 0; i < OPTION_COUNT; i++)
        if (takes(command, i)) known[used++] = option_table[i].name;
    char typed[64];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    const char *meant = heddle_closest(typed, known);
    if (meant && !strcmp(meant, typed)) refuse(NULL, "--%s takes no value", meant);
    if (meant) refuse(NULL, "`heddle %s` has no option %s; did you mean --%s?", name, word, meant);
    refuse(NULL, "`heddle %s` has no option %s; try `heddle %s --help`", name, word, name);
}

// Other text on the terminal would tear the line.
static bool shows_progress(const Options *options) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0 && !options->traces &&
           !options->debugs && !options->has_pipeline;
}

Options parse_options(Command command, int count, char **words) {
    struct option known[OPTION_COUNT + 1] = {{0}};
    for (int i = 0, used = 0; i < OPTION_COUNT; i++)
        if (takes(command, i))
            known[used++] = (struct option){option_table[i].name,
                                            option_table[i].value ? required_argument : no_argument,
                                            NULL, FIRST_CODE + i};

    Options options = {command, .gpu = "h100", .devices = 1, .shape.grid = {1, 1, 1}};
    optind = 1; // a sweep reads the options of its points too
    for (bool only_arguments = false; optind < count;) {
        const char *word = words[optind];
        if (only_arguments || !is_option(word)) {
            add_word(&options.arguments, words[optind++]);
            only_arguments |= command == EXEC || command == SWEEP;
            continue;
        }
        int code = getopt_long(count, words, "+:h", known, NULL);
        if (code == 'h' || code == FIRST_CODE + HELP) {
            print_help(command);
            exit(0);
        }
        if (code == ':') refuse(NULL, "%s needs a value", word);
        if (code == '?') refuse_option(command, *words, word);
        if (code == -1)
            only_arguments = true;
        else
            take(&options, code - FIRST_CODE, optarg);
    }
    options.timing |= options.flushes_caches || options.has_pipeline || options.timeline ||
                      options.choice.samples || options.choice.skip || options.choice.count ||
                      options.choice.invocations || (command == EXEC && options.kernel);
    if (!options.has_requirement)
        options.requires_cuda = options.checking.checks || options.checking.schedules;
    options.checking.seed = options.seed;
    options.debugs = command == DEBUG;
    if (shows_progress(&options)) options.supervision.terminal = stderr;
    if (options.stops && !options.choice.count) refuse(NULL, "--stop needs --launch-count");
    if (options.choice.skips_the_rest &&
        (options.saves.count || options.expects.count || options.against))
        refuse(NULL, "--sample-only leaves wrong results, so --save and --expect need --sample");
    if (options.has_ulp && options.has_tolerance)
        refuse(NULL, "give --ulp, or --rtol and --atol, but not both");
    return options;
}

void free_options(Options *options) {
    free(options->arguments.items);
    free(options->sets.items);
    free(options->links.items);
    free(options->textures.items);
    free(options->saves.items);
    free(options->expects.items);
    free(options->varies.items);
    free(options->fits.items);
    free(options->metrics.items);
    free(options->suppressions.items);
}
