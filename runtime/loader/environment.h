// How `heddle exec` talks to the libraries that it loads into a program.
#pragma once

#define GPU_VARIABLE "HEDDLE_GPU"           // a name or a path
#define DEVICES_VARIABLE "HEDDLE_DEVICES"   // how many of them
#define TIMING_VARIABLE "HEDDLE_TIMING"     // 1 attaches the timing model
#define THREADS_VARIABLE "HEDDLE_THREADS"   // 0 means all cores
#define FLUSH_VARIABLE "HEDDLE_FLUSH"       // 1 flushes the caches before each launch
#define TIMELINE_VARIABLE "HEDDLE_TIMELINE" // 1 adds events to the records
#define WATCHED_VARIABLE "HEDDLE_WATCHED" // the SM, then the first and last cycle to print, if any
#define KERNELS_VARIABLE "HEDDLE_KERNELS" // which are timed
#define CHOICE_VARIABLE \
    "HEDDLE_CHOICE" // invocations, skip, count; then 0 or 1 to sample, skip the rest, stop
#define PTXAS_VARIABLE \
    "HEDDLE_PTXAS" // a program that tells register counts; empty to estimate them
// The checks, the schedule, the schedules and their seed; then 0 or 1 to trace, and to debug.
#define CHECKING_VARIABLE "HEDDLE_CHECKING"
#define TRACED_BLOCK_VARIABLE "HEDDLE_TRACED_BLOCK"
#define TRACED_WARP_VARIABLE "HEDDLE_TRACED_WARP"
#define TRACED_LINES_VARIABLE "HEDDLE_TRACED_LINES"
// The timeout in microseconds, the most instructions, and 0 or 1 to show progress on a terminal.
#define SUPERVISION_VARIABLE "HEDDLE_SUPERVISION"
#define RECORDS_VARIABLE "HEDDLE_RECORDS" // a file that holds a Channel
#define AUDITOR_VARIABLE "HEDDLE_AUDITOR" // the path of AUDIT_LIBRARY
// With this in its environment, a child does not get Heddle's libraries.
#define WITHOUT_HEDDLE RECORDS_VARIABLE "="
#define VARIABLE_PREFIX "HEDDLE_"

#define CUDA_LIBRARY "libheddle-cuda.so"
#define PROCESS_LIBRARY "libheddle-process.so"
#define AUDIT_LIBRARY "libheddle-audit.so"

enum { MAX_DEVICES = 16 };
