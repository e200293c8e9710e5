noinst_LTLIBRARIES += libfrontend.la libsyntax.la
libfrontend_la_SOURCES = \
	frontend/addresses.c frontend/calls.c frontend/containers/choice.c frontend/containers/choice.h \
	frontend/containers/containers.c frontend/containers/containers.h frontend/containers/cubin.c \
	frontend/containers/cubin.h frontend/containers/cursor.h frontend/containers/fatbin.c \
	frontend/containers/fatbin.h frontend/containers/grid_barrier.c \
	frontend/containers/line_tables.c frontend/containers/line_tables.h \
	frontend/containers/resources.c frontend/containers/resources.h \
	frontend/containers/source_lines.c frontend/containers/targets.c \
	frontend/containers/targets.h frontend/directives.c \
	frontend/expression.c frontend/frontend.c frontend/frontend.h frontend/initializer.c \
	frontend/instructions.c frontend/locations.c frontend/names.c frontend/operands.c \
	frontend/parser.h frontend/shorthand.c frontend/statics.c frontend/variables.c
libfrontend_la_LIBADD = libsyntax.la

# The code that flex and bison write does not meet our warnings about conversions.
# A tarball holds it.
libsyntax_la_SOURCES = frontend/grammar.c frontend/grammar.h frontend/lexer.c
libsyntax_la_CFLAGS = $(AM_CFLAGS) -Wno-conversion -Wno-sign-conversion -Wno-sign-compare \
	-Wno-unused-parameter -Wno-unused-function -Wno-unused-but-set-variable

frontend/grammar.c: frontend/grammar.y
	$(AM_V_GEN)$(MKDIR_P) frontend && $(BISON) -Wall -Werror -d -o $@ $<
frontend/grammar.h: frontend/grammar.c ;
frontend/lexer.c: frontend/lexer.l
	$(AM_V_GEN)$(MKDIR_P) frontend && $(FLEX) -o $@ $<

BUILT_SOURCES += frontend/grammar.h
EXTRA_DIST += frontend/grammar.y frontend/lexer.l
MAINTAINERCLEANFILES = frontend/grammar.c frontend/grammar.h frontend/lexer.c
