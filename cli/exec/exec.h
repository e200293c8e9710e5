// The parts of `heddle exec`. The command starts a keeper, and the keeper starts the program. The
// command reads the records of the program's processes until the keeper has ended them all.
#pragma once
#include "cli/keeper.h"
#include "cli/reports/report.h"
#include "runtime/process/channel.h"

// environment.c. Returns the program's environment, which the caller frees.
char **prepare_environment(const Options *options, const heddle_gpu *gpu, const char *records);

// clients.c

void adapt_clients(void); // sets variables of other people's libraries, unless the user has
void note_adapted_client(Report *report, const char *code_file);

// records.c

// What is known of a program's processes.
typedef struct {
    Report *report;
    json_t *cuda_processes; // the name of each that has reached CUDA, by its id
    json_t *snapshots;      // of launches that have not ended, by process and launch
    json_t *programs;       // that have been looked at, by path
} Records;

Records records_begin(Report *report);
bool records_take(Records *records, char *record); // returns the answer to it
void records_interrupt(Records *records);          // has the running launches cut short
void records_end(Records *records, const Outcome *outcome);

// programs.c. Reports a program that will run without Heddle. One that is cut off cannot open the
// channel.
void check_program(Records *records, const char *path, bool is_cut_off);

// receiving.c

typedef struct {
    char *path;
    Channel *channel;
    char *pending; // the start of a record whose end has not come
    size_t pending_bytes;
} Receiver;

Receiver receiver_open(void);
void receiver_read(Receiver *receiver, Records *records); // all that has been sent
void receiver_close(Receiver *receiver, Records *records);
