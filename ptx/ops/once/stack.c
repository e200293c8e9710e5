// alloca. Each thread has a second stack for it, so that the frames of a warp stay alike.
#include "ptx/ops/once/once.h"

#include "ptx/calls/call.h"

#include <inttypes.h>

enum { LEAST_ALIGNMENT = 16 };

HANDLER(allocate) {
    const Function *function = function_holding(warp->launch->program, op->instruction);
    FOR_LIVING (lane, lanes) {
        u64 bytes = operand_value(op, warp, 1, lane),
            alignment = MAX(operand_value(op, warp, 2, lane), LEAST_ALIGNMENT);
        u64 start =
            round_up(ALLOCATED_BASE + warp->allocated_bytes[lane], alignment) - ALLOCATED_BASE;
        if (bytes > MAX_STACK_BYTES || start + bytes > MAX_STACK_BYTES) {
            report_thread(warp, op, lane, FINDING_OUT_OF_BOUNDS, STATUS_ILLEGAL_ADDRESS,
                          "allocating %" PRIu64 " bytes overflows the stack of %d bytes", bytes,
                          MAX_STACK_BYTES);
        } else if (!check_stack_limit(warp, op, lane, &warp->frame, function, start + bytes)) {
            return;
        } else if (!warp_reserve_allocated(warp, (u32)(start + bytes) + 1)) {
            launch_stop(warp->launch, STATUS_NO_MEMORY);
            warp_retire(warp, ALL_LANES);
        } else {
            memset(warp->allocated + (size_t)lane * warp->allocated_stride + start, 0, bytes);
            warp->allocated_bytes[lane] = (u32)(start + bytes);
            lane_write(warp, op->slots[0], lane, ALLOCATED_BASE + start);
        }
    }
}

SELECT(alloca) { return allocate; }

ONE_BY_ONE(save, ALLOCATED_BASE + warp->allocated_bytes[lane])
SELECT(stacksave) { return save; }

HANDLER(restore) {
    FOR_LIVING (lane, lanes) {
        u64 top = lane_read(warp, op->slots[0], lane);
        if (top - ALLOCATED_BASE <= warp->allocated_stride)
            warp->allocated_bytes[lane] = (u32)(top - ALLOCATED_BASE);
        else
            report_thread(warp, op, lane, FINDING_OUT_OF_BOUNDS, STATUS_ILLEGAL_ADDRESS,
                          "restores the stack to 0x%" PRIx64 ", which stacksave never gave", top);
    }
}

SELECT(stackrestore) { return restore; }
