# All of the library, with its insides still visible to the tests.
noinst_LTLIBRARIES += libruntime.la
libruntime_la_SOURCES = \
	runtime/checking.c runtime/choosing.c runtime/description.c runtime/device.c \
	runtime/encoding.c runtime/jobs.c runtime/jobs.h runtime/launching.c runtime/modules.c \
	runtime/objects.h runtime/publishing.c runtime/records.c runtime/registers.c runtime/shapes.c \
	runtime/supervising.c
libruntime_la_LIBADD = libfrontend.la libtiming.la libcheck.la libptx.la $(LIBRARY_LIBS) $(JANSSON_LIBS) \
	$(ELF_LIBS) -liberty -lm

include_HEADERS = runtime/heddle.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = runtime/heddle.pc
lib_LTLIBRARIES = libheddle.la
libheddle_la_SOURCES =
libheddle_la_LIBADD = libruntime.la
libheddle_la_LDFLAGS = -Wl,--exclude-libs,libiberty.a

# What `heddle exec` loads into a program. They find libheddle wherever the prefix is moved.
pkglib_LTLIBRARIES = libheddle-cuda.la libheddle-audit.la
libheddle_cuda_la_SOURCES = \
	runtime/cuda/abi/attributes.def runtime/cuda/abi/constants.def \
	runtime/cuda/abi/driver_names.def runtime/cuda/abi/errors.def runtime/cuda/abi/properties.def \
	runtime/cuda/abi/runtime_names.def runtime/cuda/abi/types.h runtime/cuda/api.h \
	runtime/cuda/calls.c runtime/cuda/code/code.h runtime/cuda/code/functions.c \
	runtime/cuda/code/images.c runtime/cuda/code/launches.c runtime/cuda/code/libraries.c \
	runtime/cuda/code/linking.c runtime/cuda/code/references.c runtime/cuda/code/registry.c \
	runtime/cuda/contexts.c \
	runtime/cuda/devices.c runtime/cuda/entry_points.c runtime/cuda/memory/allocations.c \
	runtime/cuda/memory/arrays.c runtime/cuda/memory/copies.c runtime/cuda/memory/copy_calls.c \
	runtime/cuda/memory/fills.c runtime/cuda/memory/graph_memory.c runtime/cuda/memory/memory.h \
	runtime/cuda/memory/pointers.c runtime/cuda/memory/pools.c runtime/cuda/memory/sharing.c \
	runtime/cuda/memory/tensor_maps.c runtime/cuda/memory/textures.c runtime/cuda/memory/virtual.c \
	runtime/cuda/misuse.c runtime/cuda/objects.c runtime/cuda/order/capture.c \
	runtime/cuda/order/conditions.c runtime/cuda/order/events.c runtime/cuda/order/executables.c \
	runtime/cuda/order/graphs.c runtime/cuda/order/graphs.h runtime/cuda/order/host_work.c \
	runtime/cuda/order/nodes.c runtime/cuda/order/scheduler.c runtime/cuda/order/simulation.c \
	runtime/cuda/order/streams.c runtime/cuda/order/streams.h runtime/cuda/order/task.h \
	runtime/cuda/order/user_objects.c runtime/cuda/order/work.h runtime/cuda/output.c \
	runtime/cuda/versions.c
libheddle_cuda_la_LIBADD = libheddle.la
libheddle_cuda_la_LDFLAGS = -avoid-version -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN/..'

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
