# The CUDA driver and runtime APIs.
libheddle_cuda_la_SOURCES = \
	runtime/cuda/abi/attributes.def runtime/cuda/abi/constants.def runtime/cuda/abi/driver_names.def \
	runtime/cuda/abi/errors.def runtime/cuda/abi/properties.def runtime/cuda/abi/rare_errors.def \
	runtime/cuda/abi/runtime_names.def runtime/cuda/abi/types.h runtime/cuda/api.h \
	runtime/cuda/calls.c runtime/cuda/code/code.h runtime/cuda/code/functions.c \
	runtime/cuda/code/images.c runtime/cuda/code/kernel_work.c runtime/cuda/code/launches.c \
	runtime/cuda/code/libraries.c runtime/cuda/code/linking.c runtime/cuda/code/references.c \
	runtime/cuda/code/refusals.c runtime/cuda/code/registry.c runtime/cuda/contexts.c \
	runtime/cuda/devices.c runtime/cuda/entry_points.c runtime/cuda/host_faults.c \
	runtime/cuda/memory/access.c runtime/cuda/memory/allocations.c runtime/cuda/memory/arrays.c \
	runtime/cuda/memory/batches.c runtime/cuda/memory/copies.c runtime/cuda/memory/copy_calls.c \
	runtime/cuda/memory/fills.c runtime/cuda/memory/graph_memory.c runtime/cuda/memory/memory.h \
	runtime/cuda/memory/pointers.c runtime/cuda/memory/pools.c runtime/cuda/memory/sharing.c \
	runtime/cuda/memory/tensor_maps.c runtime/cuda/memory/textures.c runtime/cuda/memory/virtual.c \
	runtime/cuda/misuse.c runtime/cuda/objects.c runtime/cuda/older_calls.c \
	runtime/cuda/order/attributes.c runtime/cuda/order/attributes.h runtime/cuda/order/capture.c \
	runtime/cuda/order/conditions.c runtime/cuda/order/edges.c runtime/cuda/order/edges.h \
	runtime/cuda/order/events.c runtime/cuda/order/executables.c runtime/cuda/order/graphs.c \
	runtime/cuda/order/graphs.h runtime/cuda/order/host_work.c runtime/cuda/order/memory_nodes.c \
	runtime/cuda/order/nodes.c runtime/cuda/order/scheduler.c runtime/cuda/order/simulation.c \
	runtime/cuda/order/streams.c runtime/cuda/order/streams.h runtime/cuda/order/task.h \
	runtime/cuda/order/updates.c runtime/cuda/order/user_objects.c runtime/cuda/order/work.h \
	runtime/cuda/output.c runtime/cuda/versions.c runtime/cuda/visibility.c
libheddle_cuda_la_LIBADD = libheddle.la libheddle-process.la
libheddle_cuda_la_LDFLAGS = -avoid-version -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..'
