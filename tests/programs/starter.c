// usage: starter FUNCTION PROGRAM ARGUMENT
// Runs the program with an empty environment, through that function of the C library.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    if (count != 4) return 2;
    const char *way = words[1], *program = words[2], *argument = words[3];
    char **command = words + 2, *empty[] = {NULL}, line[4096];
    pid_t child = 0;
    int status = 0;
    snprintf(line, sizeof line, "%s %s", program, argument);
    clearenv();
    if (!strcmp(way, "execve")) execve(program, command, empty);
    if (!strcmp(way, "execv")) execv(program, command);
    if (!strcmp(way, "execvp")) execvp(program, command);
    if (!strcmp(way, "execvpe")) execvpe(program, command, empty);
    if (!strcmp(way, "execl")) execl(program, program, argument, NULL);
    if (!strcmp(way, "execlp")) execlp(program, program, argument, NULL);
    if (!strcmp(way, "execle")) execle(program, program, argument, NULL, empty);
    if (!strcmp(way, "execveat")) execveat(AT_FDCWD, program, command, empty, 0);
    if (!strcmp(way, "fexecve")) fexecve(open(program, O_RDONLY), command, empty);
    if (!strcmp(way, "posix_spawn")) posix_spawn(&child, program, NULL, NULL, command, empty);
    if (!strcmp(way, "posix_spawnp")) posix_spawnp(&child, program, NULL, NULL, command, empty);
    // NOLINTBEGIN(cert-env33-c): these calls are what is tested
    if (!strcmp(way, "system")) status = system(line);
    if (!strcmp(way, "popen")) status = pclose(popen(line, "w"));
    // NOLINTEND(cert-env33-c)
    if (child) waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}
