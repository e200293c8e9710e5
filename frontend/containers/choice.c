#include "frontend/containers/choice.h"

#include <stdlib.h>

typedef struct {
    Arena *arena;
    Failure *failure;
    FatbinEntries entries;
    const Cubin *only; // the input, where that is a cubin
    bool ignores_cubins, forbids_jit;
    bool is_damaged;
} Candidates;

// The programming guide gives each of these two settings a newer name, which overrides the older.
static bool is_set(const char *name, const char *older_name) {
    const char *value = getenv(name) ?: getenv(older_name);
    return value && !strcmp(value, "1");
}

static bool list_candidates(Candidates *all, Input input) {
    if (is_elf(input)) {
        const Cubin *elf = cubin_open(all->arena, input);
        const CubinSection *fatbin = cubin_section(elf, "__nv_relfatbin");
        if (elf->header.e_machine == EM_CUDA) {
            all->only = elf;
            LIST_ADD(all->arena, all->entries, (FatbinEntry){true, cubin_target(elf), input});
            return true;
        }
        if (elf->header.e_type != ET_REL || !fatbin)
            return fail(all->failure, STATUS_BAD_INPUT,
                        "%s: error: this is machine code, not PTX; run a program with `heddle "
                        "exec`, or compile a kernel with `nvcc -ptx`",
                        input.name);
        input = (Input){input.name, fatbin->bytes.at, cursor_left(&fatbin->bytes)};
    }
    if (!is_fatbin(input)) {
        LIST_ADD(all->arena, all->entries,
                 (FatbinEntry){false, ptx_target(cursor_over(input)), input});
        return true;
    }
    all->ignores_cubins = is_set("CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT");
    all->forbids_jit = is_set("CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT");
    return fatbin_list(all->arena, input, &all->entries, all->failure);
}

static const Cubin *open_entry(Candidates *all, const FatbinEntry *entry) {
    Input unpacked;
    if (all->only) return all->only;
    if (fatbin_unpack(all->arena, entry, &unpacked, all->failure))
        return cubin_open(all->arena, unpacked);
    all->is_damaged = true;
    return NEW(all->arena, Cubin);
}

// The code of a newer architecture comes first, and then the more specific.
static uint64_t preference(Target target) {
    return 3 * (uint64_t)target.sm + (target.suffix == 'a' ? 2 : target.suffix == 'f');
}

static const FatbinEntry *best_for(const Candidates *all, bool is_cubin, unsigned sm) {
    const FatbinEntry *best = NULL;
    FOR_EACH (entry, all->entries)
        if (entry->is_cubin == is_cubin &&
            (is_cubin ? cubin_runs_on : ptx_runs_on)(entry->target, sm) &&
            (!best || preference(entry->target) >= preference(best->target)))
            best = entry;
    return best;
}

// A PTX entry is better than the cubin's own copy, which has lost its line directives.
static void choose_source_of(Candidates *all, const FatbinEntry *cubin, Choice *choice) {
    choice->cubin = open_entry(all, cubin);
    choice->cubin_target = cubin->target;
    Target source = {cubin_virtual_sm(choice->cubin) ?: cubin->target.sm, cubin->target.suffix};
    FOR_EACH (entry, all->entries)
        if (!entry->is_cubin && preference(entry->target) == preference(source))
            choice->entry = entry;
    if (choice->entry || !cubin_first_ptx(choice->cubin)) return;
    choice->entry = cubin;
    choice->holder = choice->cubin;
}

// Its `entry` is NULL where nothing that has PTX suits the GPU.
static Choice choose_for(Candidates *all, unsigned sm) {
    Choice choice = {.fit = FITS};
    const FatbinEntry *cubin = all->ignores_cubins ? NULL : best_for(all, true, sm);
    if (cubin) choose_source_of(all, cubin, &choice);
    if (choice.entry || (!cubin && all->forbids_jit)) return choice;
    choice.entry = best_for(all, false, sm);
    choice.is_other_code = cubin;
    return choice;
}

static void choose_oldest(Candidates *all, bool is_cubin, Choice *choice) {
    FOR_EACH (entry, all->entries) {
        if (entry->is_cubin != is_cubin ||
            (choice->entry && preference(entry->target) >= preference(choice->entry->target)))
            continue;
        const Cubin *holder = is_cubin ? open_entry(all, entry) : NULL;
        if (all->is_damaged) return;
        if (holder && !cubin_first_ptx(holder)) continue;
        choice->entry = entry;
        choice->holder = holder;
    }
}

bool choose_code(Arena *arena, Input input, unsigned sm, Choice *choice, Failure *failure) {
    Candidates all = {arena, failure};
    if (!list_candidates(&all, input)) return false;
    *choice = choose_for(&all, sm);
    if (!choice->entry && sm < OLDEST_NVCC_SM) {
        Choice excused = choose_for(&all, OLDEST_NVCC_SM);
        if (excused.entry && excused.entry->target.sm == OLDEST_NVCC_SM) {
            choice->entry = excused.entry;
            choice->holder = excused.holder;
            choice->fit = FITS_BY_EXCEPTION;
        }
    }
    if (!choice->entry) {
        choice->fit = DOES_NOT_FIT;
        choose_oldest(&all, false, choice);
        if (!choice->entry) choose_oldest(&all, true, choice);
    }
    if (all.is_damaged) return false;
    if (!choice->entry)
        return fail(failure, STATUS_UNSUPPORTED,
                    "%s: error: there is only machine code here, and Heddle runs PTX; rebuild with "
                    "`-arch=sm_XX`, `-gencode arch=compute_XX,code=compute_XX` or `-lineinfo`",
                    input.name);
    choice->is_text = !choice->holder && choice->entry->payload.image == input.image;
    return true;
}
