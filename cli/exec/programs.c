// Heddle enters a program through the dynamic loader. A statically linked program has none, and for
// a privileged one the loader ignores LD_AUDIT and LD_PRELOAD.
#include "cli/exec/exec.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

// By the rules of execve(2), and of secure-execution mode in ld.so(8).
static bool gains_privileges(const char *path, const struct stat *facts) {
    struct statvfs volume;
    bool changes_user = facts->st_mode & S_ISUID && facts->st_uid != getuid(),
         changes_group =
             facts->st_mode & S_ISGID && facts->st_mode & S_IXGRP && facts->st_gid != getgid(),
         has_capabilities = getuid() && getxattr(path, "security.capability", NULL, 0) > 0;
    return (changes_user || changes_group || has_capabilities) &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 &&
           (statvfs(path, &volume) || !(volume.f_flag & ST_NOSUID));
}

// The dynamic loader itself names no interpreter either, but unlike a program it has a soname.
static bool has_soname(Elf *elf, const GElf_Phdr *dynamic) {
    Elf_Data *entries =
        elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == DT_SONAME) return true;
    return false;
}

static bool is_static(Elf *elf) {
    GElf_Phdr segment;
    int count = 0;
    for (; gelf_getphdr(elf, count, &segment); count++)
        if (segment.p_type == PT_INTERP ||
            (segment.p_type == PT_DYNAMIC && has_soname(elf, &segment)))
            return false;
    return count;
}

// Any program with NVIDIA's runtime or driver in it has the name of one of their libraries.
static bool mentions_cuda(Elf *elf) {
    static const char *const names[] = {"libcuda.so", "libcudart.so"};
    size_t bytes;
    const char *contents = elf_rawfile(elf, &bytes);
    for (size_t i = 0; contents && i < sizeof names / sizeof *names; i++)
        if (memmem(contents, bytes, names[i], strlen(names[i]))) return true;
    return false;
}

// NULL for a program that runs under Heddle. `elf` is NULL where the file cannot be read.
static const char *obstacle(Elf *elf, const char *path, const struct stat *facts, bool is_cut_off) {
    if (is_static(elf)) return "statically linked";
    bool is_binary = !elf || elf_kind(elf) == ELF_K_ELF; // Linux gives scripts no privileges.
    if (is_binary && gains_privileges(path, facts)) return "setuid, setgid or privileged";
    return is_cut_off ? "started by another user or without Heddle's temporary folder" : NULL;
}

static void look_at(Report *report, const char *path, const struct stat *facts, bool is_cut_off) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    const char *cause = obstacle(elf, path, facts, is_cut_off);
    if (cause && mentions_cuda(elf))
        report_own_finding(report, "unsupported", "%s uses CUDA but is %s, so Heddle cannot run it",
                           path, cause);
    else if (cause)
        report_note(report, "%s is %s, so it ran without Heddle.", path, cause);
    elf_end(elf);
    if (file >= 0) close(file);
}

void check_program(Records *records, const char *path, bool is_cut_off) {
    struct stat facts;
    char *real = realpath(path, NULL);
    const char *name = real ? real : path;
    if (!stat(name, &facts) && S_ISREG(facts.st_mode) && !access(name, X_OK)) {
        json_t *changed =
            checked(json_sprintf("%ld.%ld", facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec));
        if (is_cut_off || !json_equal(json_object_get(records->programs, name), changed))
            look_at(records->report, name, &facts, is_cut_off);
        report_file(records->report, name);
        json_object_set_new_nocheck(records->programs, name, changed);
    }
    free(real);
}
