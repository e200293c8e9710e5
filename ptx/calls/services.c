// printf, assert, malloc and free on the device, as the CUDA C++ Programming Guide describes them.
#include "ptx/calls/call.h"
#include "ptx/exec/probe.h"
#include "ptx/float/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIELD_WIDTH = 1 << 16 };

typedef struct {
    Warp *warp;
    const Op *op;
    unsigned lane;
    DeviceAddress next; // of the values, each aligned to its size
    uint32_t taken;
} Reader;

static const char *checked(Reader *reader, DeviceAddress address, uint32_t bytes) {
    return access_checked(reader->warp, reader->op, reader->lane, (Pointer){SPACE_GENERIC, address},
                          bytes, 1, READING);
}

static const char *read_string(Reader *reader, DeviceAddress address) {
    if (!address) return "(null)";
    const char *start = checked(reader, address, 1);
    for (const char *at = start; at; at = checked(reader, ++address, 1))
        if (!*at) return start;
    return "";
}

static uint64_t take_value(Reader *reader, uint32_t bytes) {
    uint64_t value = 0;
    reader->next = round_up(reader->next, bytes) + bytes;
    const char *host = checked(reader, reader->next - bytes, bytes);
    if (host) memcpy(&value, host, bytes);
    reader->taken++;
    return value;
}

static const char *take_number(Reader *reader, const char *at, int *number) {
    char *end = (char *)at + 1;
    long value = *at == '*' ? (int32_t)take_value(reader, 4) : strtol(at, &end, 10);
    *number = (int)MAX(-MAX_FIELD_WIDTH, MIN(value, MAX_FIELD_WIDTH));
    return end;
}

// The host's printf sees only a conversion that was built here, never the kernel's own text.
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static const char *convert(Reader *reader, const char *percent, FILE *out) {
    const char *at = percent + 1;
    int flags = (int)strspn(at, "-+ #0"), width = 0, precision = -1;
    at += flags;
    if (*at == '*' || (*at >= '1' && *at <= '9')) at = take_number(reader, at, &width);
    if (*at == '.') at = take_number(reader, at + 1, &precision);
    size_t sizes = strspn(at, "hlzjt");
    unsigned bits = !sizes ? 32 : *at != 'h' ? 64 : sizes == 1 ? 16 : 8;
    char letter = at[sizes], host[32];
    bool whole = letter && strchr("diouxX", letter);
    snprintf(host, sizeof host, "%%%.*s*.*%s%c", MIN(flags, 8), percent + 1, whole ? "ll" : "",
             letter);

    if (whole) {
        uint64_t value =
            extend(take_value(reader, bits == 64 ? 8 : 4), bits, letter == 'd' || letter == 'i');
        fprintf(out, host, width, precision, (unsigned long long)value);
    } else if (letter && strchr("aAeEfFgG", letter)) {
        fprintf(out, host, width, precision, f64_value(take_value(reader, 8)));
    } else if (letter == 's') {
        fprintf(out, host, width, precision, read_string(reader, take_value(reader, 8)));
    } else if (letter == 'c') {
        fprintf(out, host, width, -1, (int)take_value(reader, 4));
    } else if (letter == 'p') {
        fprintf(out, host, width, -1, (void *)host_pointer(take_value(reader, 8)));
    } else {
        fputc('%', out);
        return percent + 1 + (percent[1] == '%');
    }
    return at + sizes + 1;
}

static uint64_t print(const Request *request) {
    DeviceAddress format = request->arguments[0].word;
    if (!format) return UINT32_MAX;
    Launch *launch = request->warp->launch;
    Reader reader = {request->warp, request->op, request->lane, .next = request->arguments[1].word};
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    if (!out) {
        launch_stop(launch, STATUS_NO_MEMORY);
        return UINT32_MAX;
    }
    for (const char *at = read_string(&reader, format); *at;) {
        if (*at == '%')
            at = convert(&reader, at, out);
        else
            fputc(*at++, out);
    }
    fclose(out);
    pthread_mutex_lock(&launch->lock);
    if (launch->print && text) launch->print(launch->print_context, text, bytes);
    pthread_mutex_unlock(&launch->lock);
    free(text);
    return reader.taken;
}

// The arguments are the condition's text, the file, the line and the function.
static uint64_t fail_assertion(const Request *request) {
    Reader reader = {request->warp, request->op, request->lane};
    const char *condition = read_string(&reader, request->arguments[0].word),
               *file = read_string(&reader, request->arguments[1].word);
    report_thread(request->warp, request->op, request->lane, FINDING_TRAP, STATUS_ASSERT,
                  "assertion `%s` failed at %s:%u in %s", condition, file,
                  (uint32_t)request->arguments[2].word,
                  read_string(&reader, request->arguments[3].word));
    return 0;
}

// Each allocation is one of its own, so that its bounds are checked like any other's.
DeviceAddress heap_take(Warp *warp, uint64_t bytes) {
    DeviceAddress address = memory_take_from_heap(warp->launch->memory, bytes);
    if (address) PROBE(warp, allocates, warp, address, bytes);
    return address;
}

bool heap_return(Warp *warp, DeviceAddress address) {
    const Launch *launch = warp->launch;
    return !address || (launch->probe && !launch->probe->may_free(warp)) ||
           memory_return_to_heap(launch->memory, address);
}

static uint64_t take_from_heap(const Request *request) {
    return heap_take(request->warp, request->arguments[0].word);
}

static uint64_t return_to_heap(const Request *request) {
    DeviceAddress address = request->arguments[0].word;
    if (!heap_return(request->warp, address))
        report_thread(request->warp, request->op, request->lane, FINDING_USE_AFTER_FREE,
                      STATUS_ILLEGAL_ADDRESS,
                      "frees 0x%" PRIx64 ", which is not a live allocation of malloc", address);
    return 0;
}

static const Service *find_in(const Service *service, const Function *function) {
    // Per-thread default streams make no difference on the device.
    size_t length = strlen(function->name);
    if (length > 5 && !strcmp(function->name + length - 5, "_ptsz")) length -= 5;
    for (; service->name; service++)
        if (!strncmp(function->name, service->name, length) && !service->name[length] &&
            function->parameters.count == service->parameters)
            return service;
    return NULL;
}

const Service *service_of(const Function *function) {
    static const Service basic[] = {{"vprintf", 2, print, USES_PRINTF},
                                    {"__assertfail", 5, fail_assertion},
                                    {"malloc", 1, take_from_heap},
                                    {"free", 1, return_to_heap},
                                    {0}};
    if (function->is_defined) return NULL;
    const Service *service = find_in(basic, function);
    return service ? service : find_in(device_runtime, function);
}
