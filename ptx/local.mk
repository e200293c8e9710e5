noinst_LTLIBRARIES += libptx.la libops-portable.la
libptx_la_SOURCES = \
	ptx/calls/call.c ptx/calls/call.h ptx/calls/device_runtime.c ptx/calls/services.c \
	ptx/decode/decode.c ptx/decode/decoder.h ptx/decode/image.c ptx/decode/image.h \
	ptx/decode/program.h ptx/decode/promote.c ptx/decode/registers.c ptx/decode/registers.h \
	ptx/decode/simd.c ptx/decode/slots.c ptx/decode/streamline.c ptx/exec/barrier.c \
	ptx/exec/block.c ptx/exec/cluster.c ptx/exec/deadlock.c ptx/exec/findings.c \
	ptx/exec/findings.h ptx/exec/frames.c ptx/exec/grid.c ptx/exec/launch.c ptx/exec/launch.h \
	ptx/exec/observer.h ptx/exec/probe.h ptx/exec/progress.c ptx/exec/warp.c ptx/exec/warp.h \
	ptx/float/elementary.h ptx/float/host.h ptx/float/softfloat.c ptx/float/softfloat.h \
	ptx/ir/flow.c ptx/ir/flow.h ptx/ir/forms.def ptx/ir/matrix.h ptx/ir/module.c ptx/ir/module.h \
	ptx/ir/opcode.c ptx/ir/opcode.h ptx/ir/texture.h ptx/ir/types.c ptx/ir/types.h \
	ptx/memory/access.c ptx/memory/access.h ptx/memory/addresses.c ptx/memory/addresses.h ptx/memory/mbarrier.h ptx/memory/memory.c \
	ptx/memory/memory.h ptx/memory/tensor_map.c ptx/memory/tensor_map.h ptx/ops/once/copy.c \
	ptx/ops/once/copy.h ptx/ops/once/mbarrier.c ptx/ops/once/narrow.c ptx/ops/once/once.h \
	ptx/ops/once/stack.c ptx/ops/once/surface.c ptx/ops/once/tensor_copy.c ptx/ops/once/texels.c \
	ptx/ops/once/texels.h ptx/ops/once/texture.c ptx/ops/once/video.c ptx/passes/contract.c \
	ptx/passes/contract.h ptx/passes/values.c ptx/passes/values.h ptx/passes/webs.c \
	ptx/passes/webs.h ptx/support/arena.c \
	ptx/support/arena.h ptx/support/basics.h ptx/support/failure.c ptx/support/failure.h \
	ptx/support/names.c ptx/support/names.h ptx/support/pool.c ptx/support/pool.h \
	ptx/support/spelling.c ptx/support/spelling.h
libptx_la_LIBADD = libops-portable.la

# The handlers are built once for each kind of vector hardware.
OPS = \
	ptx/ops/addresses.c ptx/ops/approximate.c ptx/ops/atomic.c ptx/ops/bits.c ptx/ops/build.c \
	ptx/ops/collective.c ptx/ops/compare.c ptx/ops/control.c ptx/ops/convert.c ptx/ops/float.c \
	ptx/ops/fragments.c ptx/ops/gang.c ptx/ops/integer.c ptx/ops/lanes.h ptx/ops/load_store.c \
	ptx/ops/matrix.h ptx/ops/mma.c ptx/ops/move.c ptx/ops/near.h ptx/ops/reach.h \
	ptx/ops/tensor_core.c ptx/ops/tensor_core.h ptx/ops/update.h ptx/ops/vector.h
libops_portable_la_SOURCES = $(OPS)

if WITH_AVX
noinst_LTLIBRARIES += libops-avx2.la libops-avx512.la
libptx_la_LIBADD += libops-avx2.la libops-avx512.la
AVX2 = -mavx2 -mfma -mbmi -mbmi2 -mpopcnt
libops_avx2_la_SOURCES = $(OPS)
libops_avx2_la_CFLAGS = $(AM_CFLAGS) -DSIMD_AVX2 $(AVX2)
libops_avx512_la_SOURCES = $(OPS)
libops_avx512_la_CFLAGS = $(AM_CFLAGS) -DSIMD_AVX512 $(AVX2) -mavx512f -mavx512vl -mavx512bw \
	-mavx512dq -mprefer-vector-width=512
endif
