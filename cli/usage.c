#include "cli/usage.h"

const OptionUsage option_table[OPTION_COUNT] = {
    [KERNEL] = {"kernel", "NAME", RUN | EXEC | INSPECT,
                "which kernel; for exec, which to time, also as regex:EXPRESSION"},
    [GRID] = {"grid", "X[,Y[,Z]]", RUN, "blocks in the grid"},
    [BLOCK] = {"block", "X[,Y[,Z]]", RUN | INSPECT, "threads in a block"},
    [CLUSTER] = {"cluster", "X[,Y[,Z]]", RUN, "blocks in a cluster"},
    [LINK] = {"link", "FILE", RUN | INSPECT, "a further module to link with"},
    [TEXTURE] = {"texture", "NAME=BUFFER", RUN,
                 "bind a texture reference to a file or TYPE:SHAPE[:FILL]"},
    [SHARED] = {"shared", "BYTES", RUN | INSPECT, "dynamic shared memory"},
    [SAVE] = {"save", "NAME=FILE", RUN, "write a buffer afterwards, as .npy or raw bytes"},
    [EXPECT] = {"expect", "NAME=FILE", RUN, "compare a buffer afterwards; exactly by default"},
    [AGAINST] = {"against", "FILE", RUN,
                 "run its kernel on the same inputs, and compare all buffers"},
    [ULP] = {"ulp", "N", RUN, "allow this many units in the last place"},
    [RTOL] = {"rtol", "R", RUN, "allow a difference of A + R * |expected|"},
    [ATOL] = {"atol", "A", RUN, "see --rtol"},
    [SEED] = {"seed", "N", RUN | EXEC, "of the `rand` fill and of --schedules"},
    [CHECK] = {"check", "LIST|all", RUN | EXEC,
               "all is memory,race,uninitialized,sync; also float,rounding,leaks"},
    [SCHEDULES] = {"schedules", "N", RUN | EXEC,
                   "rerun each launch in N other orders, and compare"},
    [SCHEDULE] = {"schedule", "NUMBER", RUN | EXEC, "run in the order that such a finding names"},
    [SUPPRESS] = {"suppress", "FILE", RUN | EXEC | REPORT, "leave out the findings that it lists"},
    [REQUIRE_CUDA] = {"require-cuda-init", "yes|no", EXEC,
                      "fail if no process uses CUDA; yes by default with --check"},
    [TRACE] = {"trace", NULL, RUN | EXEC, "print each instruction with its results"},
    [TRACE_BLOCK] = {"trace-block", "X[,Y[,Z]]", RUN | EXEC, "only of this block"},
    [TRACE_WARP] = {"trace-warp", "N", RUN | EXEC, "only of this warp of each block"},
    [TRACE_LINE] = {"trace-line", "[FILE:]N[-M]", RUN | EXEC,
                    "only of these lines; ptx:N for those of the PTX"},
    [GPU] = {"gpu", "NAME|FILE", RUN | EXEC | INSPECT | CALIBRATE,
             "the GPU presented and timed; h100 by default"},
    [SET] = {"set", "SECTION.KEY=VALUE", RUN | EXEC | INSPECT | GPUS | CALIBRATE,
             "change one key of the GPU"},
    [TIMING] = {"timing", NULL, RUN | EXEC, "attach the timing model"},
    [FLUSH] = {"flush-caches", NULL, RUN | EXEC, "start each launch with empty caches"},
    [PROFILE] = {"profile", NULL, RUN | EXEC,
                 "time as Nsight Compute does: empty caches, base clocks"},
    [SKIP] = {"launch-skip", "N", EXEC, "leave the first N launches that match untimed"},
    [COUNT] = {"launch-count", "N", EXEC, "time only N launches"},
    [INVOCATIONS] = {"invocations", "N", EXEC, "only the first N launches of each kernel match"},
    [STOP] = {"stop", NULL, EXEC, "end the program after the last of --launch-count"},
    [SAMPLE] = {"sample", NULL, RUN | EXEC, "time a few waves and launches, and estimate the rest"},
    [SAMPLE_ONLY] = {"sample-only", NULL, RUN | EXEC,
                     "and do not run the rest, which leaves wrong results"},
    [ESTIMATE] = {"estimate-registers", NULL, RUN | EXEC | INSPECT,
                  "ask neither a cubin nor ptxas"},
    [LOWERED] = {"lowered", NULL, INSPECT, "list the instructions as they issue, with their units"},
    [PIPELINE] = {"pipeline", "FIRST[-LAST]", RUN | EXEC,
                  "print an SM in these cycles of each launch"},
    [TIMELINE] = {"timeline", "FILE", RUN | EXEC, "write a trace that Perfetto opens"},
    [SM] = {"sm", "N", RUN | EXEC, "the SM whose warps those two show; 0 by default"},
    [TIMEOUT] = {"timeout", "SECONDS", RUN | EXEC, "end a launch that takes longer than this here"},
    [MAX_INSTRUCTIONS] = {"max-instructions", "N", RUN | EXEC,
                          "or that executes more warp instructions"},
    [THREADS] = {"threads", "N", RUN | EXEC, "host threads; all cores by default"},
    [DEVICES] = {"devices", "N", EXEC, "how many such GPUs the program sees; one by default"},
    [JSON] = {"json", "FILE", RUN | EXEC | CORRELATE, "write the result"},
    [CSV] = {"csv", "FILE", RUN | EXEC | REPORT,
             "write the launches as `ncu --csv --page raw` does"},
    [HTML] = {"html", "FILE", RUN | EXEC | REPORT | CORRELATE, "write a report as one page"},
    [SARIF] = {"sarif", "FILE", RUN | EXEC | REPORT, "write the findings for code review"},
    [MAX_ERROR] = {"max-error", "PERCENT", CORRELATE, "fail if the mean error of time is larger"},
    [DECIMAL] = {"decimal", "point|comma", CORRELATE | CALIBRATE,
                 "the decimal mark, where the numbers do not tell"},
    [PLOT] = {"plot", "FILE", CORRELATE, "write scatter plots as SVG"},
    [OUT] = {"out", "PATH", CALIBRATE | SWEEP, "the description, or the sweep's folder"},
    [FIT] = {"fit", "SECTION.KEY", CALIBRATE, "fit only such keys"},
    [VARY] = {"vary", "NAME=A,B,...", SWEEP, "a key, `gpu`, or a word that replaces {NAME}"},
    [METRIC] = {"metric", "NAME", SWEEP, "a further column of the table"},
    [JOBS] = {"jobs", "N", SWEEP, "points at once; one for each core by default"},
    [SLURM] = {"slurm", "OPTIONS", SWEEP, "run them as a job array, with these for sbatch"},
    [POINT] = {"point", "N", SWEEP, "run only this one, as a task of that array does"},
    [HELP] = {"help", NULL, ~0u, "show this"},
};

const CommandUsage command_table[] = {
    {"run", RUN, command_run, "run one kernel of a .ptx, .cu or fatbin file",
     "FILE [ARG...] --grid X[,Y[,Z]] --block X[,Y[,Z]] [OPTION...]",
     "There is one ARG for each parameter: a number, or a buffer. A buffer is NAME=FILE (.npy or\n"
     "raw bytes), or NAME=TYPE:SHAPE[:zero|iota|rand|NUMBER].",
     "  heddle run saxpy.ptx 1000 2.5 x=f32:1000:iota y=y.npy --grid 4 --block 256 --save "
     "y=out.npy\n"
     "  heddle run scan.cu in=u32:4096:rand out=u32:4096 --grid 4 --block 1024 --check all "
     "--timing"},
    {"exec", EXEC, command_exec, "run an unmodified CUDA program",
     "[OPTION...] -- PROGRAM [ARG...]",
     "The program must hold PTX, which nvcc includes by default. Heddle's own text goes to "
     "standard\n"
     "error.",
     "  heddle exec --check all -- ./tests\n"
     "  heddle exec --gpu a100 --timing --html report.html -- ./app 1024"},
    {"debug", DEBUG, command_debug, "step through a kernel",
     "FILE [ARG...] [OPTION...] | [OPTION...] -- PROGRAM [ARG...]",
     "As run or exec, but it stops at the first instruction. Type `help` there.",
     "  heddle debug saxpy.cu 1000 2.5 x=f32:1000 y=f32:1000 --grid 4 --block 256\n"
     "  heddle debug -- ./app"},
    {"inspect", INSPECT, command_inspect,
     "list kernels, with their parameters, resources and occupancy", "FILE [OPTION...]",
     "Occupancy is for the kernel's launch bounds or 256 threads, unless a block is given.",
     "  heddle inspect kernels.ptx --gpu v100 --block 128"},
    {"gpus", GPUS, command_gpus, "list the GPU descriptions, or print one in full",
     "[NAME|FILE] [OPTION...]",
     "What it prints is a description that can be edited, and given to --gpu.",
     "  heddle gpus a100 --set l2.size_kib=20480 > small.ini"},
    {"report", REPORT, command_report, "show a saved result, or compare two",
     "RESULT.json [OTHER.json] [OPTION...]", "A result is what --json wrote.",
     "  heddle report result.json --html report.html\n"
     "  heddle report before.json after.json"},
    {"correlate", CORRELATE, command_correlate, "compare predictions with measurements",
     "RESULT.json HARDWARE.csv [RESULT.json HARDWARE.csv...] [OPTION...]",
     "Measurements are the CSV of ncu or nvprof, or a table with the columns kernel and seconds.",
     "  heddle correlate result.json ncu.csv --max-error 15 --html report.html"},
    {"calibrate", CALIBRATE, command_calibrate, "fit a description to a GPU",
     "MEASURED.csv --gpu BASE --out FILE [OPTION...] -- PROGRAM [ARG...]",
     "PROGRAM has the microbenchmarks, and MEASURED.csv is what it printed on that GPU.",
     "  heddle calibrate micro.csv --gpu a40 --out a10.ini -- ./micro"},
    {"sweep", SWEEP, command_sweep, "time every combination of some values",
     "--vary NAME=A,B... --out FOLDER [OPTION...] -- run|exec ARG...",
     "The folder gets a result for each point, a table and a plot. Run it again to resume.",
     "  heddle sweep --vary l2.size_kib=3072,6144 --vary N=100,200 --out l2 -- exec ./app {N}"},
    {0}};

static void print_overview(void) {
    puts("Usage: heddle COMMAND [ARG...]\n"
         "Run NVIDIA PTX kernels and CUDA programs on a CPU, check them, and predict their time on "
         "a GPU.\n\n"
         "Commands:");
    for (const CommandUsage *usage = command_table; usage->name; usage++)
        printf("  %-11s%s\n", usage->name, usage->purpose);
    puts("\n`heddle COMMAND --help` lists a command's options. The exit status is 1 for a fault, a "
         "finding\n"
         "or a mismatch, and 2 for bad usage or input.\n\n"
         "Examples:\n"
         "  heddle run saxpy.ptx 1000 2.5 x=f32:1000:iota y=y.npy --grid 4 --block 256 --timing\n"
         "  heddle exec --check all -- ./tests");
}

void print_help(Command command) {
    enum { HELP_COLUMN = 30 };
    if (!command) return print_overview();
    const CommandUsage *usage = command_table;
    while (usage->command != command) usage++;
    printf("Usage: heddle %s %s\n%c%s.\n%s\n\nOptions:\n", usage->name, usage->arguments,
           *usage->purpose - 'a' + 'A', usage->purpose + 1, usage->details);
    for (int i = 0; i < OPTION_COUNT; i++) {
        const OptionUsage *option = &option_table[i];
        if (!takes(command, i)) continue;
        int used = printf("  --%s %s", option->name, option->value ? option->value : "");
        printf("%*s%s\n", HELP_COLUMN - used, "", option->help);
    }
    printf("\nExamples:\n%s\n", usage->examples);
}
