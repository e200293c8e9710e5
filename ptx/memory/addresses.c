#include "ptx/memory/addresses.h"

#include <sys/mman.h>

#define GRANULE ((uint64_t)1 << GRANULE_BITS)
#define UNCOMMITTED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

// A fixed base makes addresses repeat from run to run, and further devices need further bases. The
// low one is for ThreadSanitizer, which forbids the others.
#define FIRST_BASE 0x200000000000
#define LOW_BASE 0x001000000000
enum { HIGH_BASES = 64 };

// The address is only a hint to mmap, so that nothing which is there already is replaced.
static bool map_at(DeviceAddress address, uint64_t bytes, int protection) {
    char *got = mmap(host_pointer(address), bytes, protection, UNCOMMITTED, -1, 0);
    if (got != MAP_FAILED && got != host_pointer(address)) munmap(got, bytes);
    return got == host_pointer(address);
}

static DeviceAddress claim_fixed_base(uint64_t bytes) {
    for (uint64_t i = 0; i <= HIGH_BASES; i++) {
        DeviceAddress base =
            i < HIGH_BASES ? FIRST_BASE + i * (RESERVATION_BYTES + MIRROR_DISTANCE) : LOW_BASE;
        if (map_at(base, bytes, PROT_NONE)) return base;
    }
    return 0;
}

static DeviceAddress reserve_anywhere(void) {
    char *got = mmap(NULL, RESERVATION_BYTES + GRANULE, PROT_NONE, UNCOMMITTED, -1, 0);
    if (got == MAP_FAILED) return 0;
    size_t skipped = -(uintptr_t)got & (GRANULE - 1);
    munmap(got, skipped);
    munmap(got + skipped + RESERVATION_BYTES, GRANULE - skipped);
    return (uintptr_t)got + skipped;
}

bool addresses_claim(AddressRange *range) {
    DeviceAddress base = claim_fixed_base(RESERVATION_BYTES) ?: reserve_anywhere();
    *range = (AddressRange){.base = base ?: claim_fixed_base(GRANULE), .is_reserved = base};
    return range->base;
}

bool addresses_add_mirror(AddressRange *range) {
    range->has_mirror = range->has_mirror || !range->is_reserved ||
                        map_at(range->base + MIRROR_DISTANCE, RESERVATION_BYTES, PROT_NONE);
    return range->hides = range->has_mirror;
}

void addresses_release(const AddressRange *range) {
    munmap(host_pointer(range->base), range->is_reserved ? RESERVATION_BYTES : GRANULE);
    if (range->is_reserved && range->has_mirror)
        munmap(host_pointer(range->base + MIRROR_DISTANCE), RESERVATION_BYTES);
}

static char *bytes_of(Extent span, bool is_hidden) {
    return host_pointer(span.start + (is_hidden ? MIRROR_DISTANCE : 0));
}

// Linux allows a process only 65,530 mappings. Accesses are checked in software, so whatever lies
// between allocations is opened too, and they share one.
bool addresses_open(const AddressRange *range, Extent span, uint64_t padding, bool is_hidden) {
    if (!range->is_reserved)
        return map_at((uintptr_t)bytes_of(span, is_hidden), span.bytes, READ_WRITE);
    return !mprotect(bytes_of(span, range->has_mirror) - padding, padding + span.bytes,
                     READ_WRITE) &&
           (is_hidden || !range->has_mirror ||
            !mprotect(bytes_of(span, false), span.bytes, READ_WRITE));
}

// The bytes stay mapped, since a faulty kernel may still be using them. But where memory is hidden,
// the host must fault on a freed pointer too.
void addresses_close(const AddressRange *range, Extent span, bool is_hidden) {
    char *bytes = bytes_of(span, is_hidden);
    madvise(bytes, span.bytes, MADV_DONTNEED);
    if (span.bytes > HUGE_PAGE_BYTES) madvise(bytes, span.bytes, MADV_NOHUGEPAGE);
    if (range->hides && !is_hidden)
        (void)!mmap(bytes, span.bytes, PROT_NONE, UNCOMMITTED | MAP_FIXED, -1, 0);
}

void addresses_reclaim(const AddressRange *range, Extent span, bool is_hidden) {
    if (!range->is_reserved) munmap(bytes_of(span, is_hidden), span.bytes);
}
