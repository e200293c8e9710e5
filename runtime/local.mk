# All of the library, with its insides still visible to the tests.
noinst_LTLIBRARIES += libruntime.la
libruntime_la_SOURCES = \
	runtime/build.c runtime/checking.c runtime/choosing.c runtime/description.c runtime/device.c \
	runtime/encoding.c runtime/jobs.c runtime/jobs.h runtime/launching.c runtime/modules.c \
	runtime/objects.h runtime/publishing.c runtime/records.c runtime/registers.c runtime/shapes.c \
	runtime/stacks.c runtime/suitability.c runtime/supervising.c
libruntime_la_LIBADD = libfrontend.la libtiming.la libcheck.la libptx.la $(LIBRARY_LIBS) $(JANSSON_LIBS) \
	$(ELF_LIBS) -liberty -lm

include_HEADERS = runtime/heddle.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = runtime/heddle.pc
lib_LTLIBRARIES = libheddle.la
libheddle_la_SOURCES =
libheddle_la_LIBADD = libruntime.la
libheddle_la_LDFLAGS = -Wl,--exclude-libs,libiberty.a -Wl,--build-id

# What `heddle exec` loads into a program. They find libheddle wherever the prefix is moved.
pkglib_LTLIBRARIES = libheddle-process.la libheddle-cuda.la libheddle-audit.la
include runtime/cuda/local.mk

# Its functions run in children of vfork, where the sanitizers cannot follow.
libheddle_process_la_SOURCES = \
	runtime/process/channel.h runtime/process/children.c runtime/process/exits.c \
	runtime/process/inheritance.c runtime/process/inheritance.h runtime/process/process.h \
	runtime/process/sending.c runtime/process/settings.c
libheddle_process_la_CFLAGS = $(PLAIN_CFLAGS)
libheddle_process_la_LDFLAGS = -avoid-version -Wl,-Bsymbolic -Wl,-z,nodelete

# The loader gives an auditor a namespace of its own, where the sanitizers cannot follow.
libheddle_audit_la_SOURCES = \
	runtime/loader/audit.c runtime/loader/compilers.c runtime/loader/environment.h \
	runtime/loader/loader.h runtime/loader/objects.c runtime/loader/static_runtime.c \
	runtime/loader/stripped_runtime.c
libheddle_audit_la_CFLAGS = $(PLAIN_CFLAGS)
libheddle_audit_la_LIBADD = $(ELF_LIBS)
libheddle_audit_la_LDFLAGS = -avoid-version

# Stand-ins for NVIDIA's libraries. Libtool cannot give two libraries one name.
STAND_INS = .libs/libcuda.so.1 .libs/libcudart.so.12 .libs/libcudart.so.13
standindir = $(pkglibdir)
standin_DATA = $(STAND_INS)
$(STAND_INS): runtime/loader/stand_in.c libheddle-cuda.la
	$(AM_V_CCLD)echo '$(@F) { global: *; };' >$@.map && \
		$(CC) $(CFLAGS) $(LDFLAGS) -I$(srcdir) -DRELEASE=$(subst .,,$(suffix $@)) -shared -fPIC \
		-Wl,-soname,$(@F) -Wl,--version-script,$@.map -Wl,-rpath,'$$ORIGIN' -o $@ \
		$(srcdir)/runtime/loader/stand_in.c -L.libs -Wl,--no-as-needed -lheddle-cuda
EXTRA_DIST += runtime/loader/stand_in.c
