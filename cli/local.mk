bin_PROGRAMS = heddle
heddle_SOURCES = cli/files.c cli/main.c
heddle_LDADD = libcommand.a libheddle.la $(COMMAND_LIBS)
heddle_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../lib'

# The fuzzers link this too.
noinst_LIBRARIES = libcommand.a
COMMAND_LIBS = $(JANSSON_LIBS) $(ELF_LIBS) -lcsv -liberty -lm
libcommand_a_SOURCES = \
	cli/arrays/arrays.c cli/arrays/arrays.h cli/arrays/compare.c cli/arrays/npy.c cli/basics.c \
	cli/children.c cli/children.h cli/claims.c cli/cli.h cli/commands/debug.c cli/commands/exec.c \
	cli/commands/gpus.c cli/commands/inspect.c cli/commands/outputs.c cli/commands/report.c \
	cli/commands/run.c cli/commands/run.h cli/commands/sources.c cli/exec/clients.c \
	cli/exec/environment.c \
	cli/exec/exec.h cli/exec/programs.c cli/exec/receiving.c cli/exec/records.c \
	cli/findings/findings.c cli/findings/findings.h cli/findings/host_calls.c cli/findings/sarif.c \
	cli/findings/suppressions.c cli/inputs.c cli/inputs.h cli/keeper.c cli/keeper.h cli/options.c \
	cli/reports/comparison.c cli/reports/csv.c cli/reports/diagnosis.c cli/reports/excerpts.c \
	cli/reports/html.c cli/reports/report.c cli/reports/report.h cli/reports/result.h \
	cli/reports/saved.c cli/reports/summary.c cli/reports/timeline.c cli/reports/timeline.h \
	cli/reports/totals.c cli/signals.c cli/studies/calibrate.c cli/studies/completeness.c \
	cli/studies/completeness.h cli/studies/correlate.c cli/studies/exports.c cli/studies/exports.h \
	cli/studies/matching.c cli/studies/matching.h cli/studies/numbers.c cli/studies/plot.c \
	cli/studies/plot.h cli/studies/points.c cli/studies/slurm.c cli/studies/stamps.c \
	cli/studies/stamps.h cli/studies/statistics.c cli/studies/statistics.h cli/studies/sweep.c \
	cli/studies/sweep.h cli/studies/sweep_table.c cli/studies/table.c cli/studies/table.h \
	cli/usage.c cli/usage.h cli/values.c cli/values.h runtime/process/inheritance.c
libcommand_a_CPPFLAGS = $(AM_CPPFLAGS) -DPAGE_FOLDER='"$(srcdir)/cli/reports/page"'

# html.c embeds the style, and one script that has the plotting library and our own parts.
PAGE_PARTS = cli/reports/page/parts.js cli/reports/page/plots.js cli/reports/page/kernel.js \
	cli/reports/page/runs.js
cli/reports/page.js: $(CHART_JS) $(PAGE_PARTS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed '/^..# sourceMappingURL/d' $^ >$@
cli/reports/libcommand_a-html.$(OBJEXT): cli/reports/page.js cli/reports/page/page.css
CLEANFILES += cli/reports/page.js
EXTRA_DIST += cli/reports/page

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = cli/completion/heddle

if MAKES_MANUALS
COMMANDS = run exec debug inspect gpus report correlate calibrate sweep
man1_MANS = heddle.1 $(COMMANDS:%=heddle-%.1)
$(man1_MANS): heddle
	$(AM_V_GEN)$(srcdir)/build-aux/manual-page.sh $(HELP2MAN) ./heddle $(@:.1=) >$@.part && mv $@.part $@
CLEANFILES += $(man1_MANS)
endif
EXTRA_DIST += build-aux/manual-page.sh
