COMMAND_TESTS = tests/cuda.sh tests/verdicts.sh tests/sweeps.sh tests/targets.sh tests/cli.sh \
	tests/checks.sh tests/faults.sh tests/reports.sh tests/survival.sh tests/overwriting.sh \
	tests/studies.sh tests/slurm.sh tests/tutorials.sh tests/fuzz.sh tests/harness.sh
# The longest go first, so that the others run beside them.
TESTS = $(UNIT_TESTS) $(COMMAND_TESTS) tests/install.sh tests/python.sh
TEST_EXTENSIONS = .sh
LOG_DRIVER = AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
AM_TESTS_ENVIRONMENT = export SOURCE_ROOT='$(abs_srcdir)' BUILD_ROOT='$(abs_builddir)' \
	PREFIX='$(prefix)' NVCC='$(NVCC)' ASAN_RUNTIME='$(ASAN_RUNTIME)' FUZZING='$(FUZZING)';

# Installing relinks a library in the build tree, which `heddle exec` must not be using just then.
tests/install.log: $(COMMAND_TESTS:.sh=.log)
tests/python.log: tests/install.log

check_PROGRAMS = tests/run-fuzz
tests_run_fuzz_SOURCES = tests/fuzz/command.c tests/fuzz/fuzz.h tests/fuzz/library.c \
	tests/fuzz/main.c tests/fuzz/mutator.c
tests_run_fuzz_LDADD = libcommand.a libruntime.la $(COMMAND_LIBS)
tests_run_fuzz_LDFLAGS = $(FUZZING)

fuzz: $(BUILT_SOURCES)
	@$(MAKE) tests/run-fuzz
	@$(AM_TESTS_ENVIRONMENT) $(srcdir)/tests/fuzz.sh | awk '{ print } /^not ok/ { failed = 1 } END { exit failed }'

if HAVE_TESTING
UNIT_TESTS = tests/run-unit
check_PROGRAMS += tests/run-unit
tests_run_unit_SOURCES = \
	tests/unit/contraction.c tests/unit/copies.c tests/unit/frontend.c tests/unit/hardware.c \
	tests/unit/hardware.h tests/unit/harness.c tests/unit/harness.h tests/unit/instructions.c \
	tests/unit/kernels.c \
	tests/unit/layouts.c tests/unit/layouts.h tests/unit/legality.c tests/unit/library.c \
	tests/unit/narrow.c tests/unit/oracle.c tests/unit/oracle.h tests/unit/oracle_float.c \
	tests/unit/oracle_integer.c tests/unit/support.c tests/unit/tensor.c \
	tests/unit/timing/accesses.c tests/unit/timing/core.c tests/unit/timing/lowering.c \
	tests/unit/timing/memory.c tests/unit/timing/model.c tests/unit/timing/properties.c \
	tests/unit/timing/steps.c
tests_run_unit_CPPFLAGS = $(AM_CPPFLAGS) $(TESTING_CFLAGS) -DSOURCE_ROOT='"$(abs_srcdir)"'
tests_run_unit_LDADD = libruntime.la $(TESTING_LIBS)

check-hardware: tests/run-unit
	GPU_ARCH='$(GPU_ARCH)' $(srcdir)/tests/on-hardware.sh tests/run-unit '$(NVCC)' '$(abs_srcdir)/tests/recordings'
support-table: tests/run-unit
	tests/run-unit --support >'$(abs_srcdir)/docs/support.md'
else
check-local:
	@echo "The unit tests need CUnit, GMP and MPFR; ./bootstrap installs them." >&2; exit 1
endif

# Make would otherwise take the folder tests/cli for a copy of tests/cli.sh.
%: %.sh

EXTRA_DIST += $(COMMAND_TESTS) tests/install.sh tests/python.sh tests/tap.sh tests/on-hardware.sh \
	tests/cli tests/cuda \
	tests/faults tests/formats tests/frontend tests/instructions tests/kernels tests/oracle tests/programs \
	tests/tensor tests/timing tests/fuzz/found tests/fuzz/seeds
EXTRA_DIST += $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/tests/recordings))
