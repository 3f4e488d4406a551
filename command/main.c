#include <stdio.h>
#include <string.h>

#include "command/commands.h"
#include "command/logs/json_memory.h"
#include "common/base/message.h"

static const char USAGE[] =
    "Usage: guard run [OPTION]... -- COMMAND [ARGUMENT]...\n"
    "       guard report DIR [--json | --html FILE] [--follow] [--prometheus FILE]\n"
    "       guard ctl DIR [--mode full|watch] [--trace] [--steps N]\n"
    "       guard trace DIR [--step N] [--json]\n"
    "       guard compare DIR [DIR] [--step N --step N] [--json]\n"
    "       guard doctor [--nccl] [--python PATH] [--json]\n"
    "       guard path [NAME]\n"
    "       guard --version\n"
    "\n"
    "Finds where a NaN or inf was born, and which stream read a buffer too early,\n"
    "in a CUDA, PyTorch or DeepSpeed job that has not been changed.\n"
    "\n"
    "  run       run a command with libguard.so preloaded\n"
    "  report    merge the logs of a run\n"
    "  ctl       have a running job scan or trace every op for some steps\n"
    "  trace     print the ops that a run traced\n"
    "  compare   find where two runs, or two steps, part\n"
    "  doctor    check a machine, or all ranks of a cluster, before training\n"
    "  path      print where the library and the other pieces are installed\n"
    "\n"
    "'guard run --help' and the like say more.\n";

static const struct {
    const char *name;
    int (*run)(int count, char **arguments);
} COMMANDS[] = {
    {"run", command_run},         {"report", command_report}, {"trace", command_trace},
    {"compare", command_compare}, {"doctor", command_doctor}, {"path", command_path},
    {"ctl", command_ctl},
};

/* deepspeed puts this before a program's own arguments, and sets LOCAL_RANK too. */
static bool is_local_rank_flag(const char *argument)
{
    static const char FLAG[] = "--local_rank=";
    return strncmp(argument, FLAG, strlen(FLAG)) == 0;
}

int main(int count, char **arguments)
{
    json_memory_recycle();
    if (count < 2) {
        fputs(USAGE, stderr);
        return STATUS_TROUBLE;
    }
    if (count > 2 && is_local_rank_flag(arguments[1]) && strcmp(arguments[2], "doctor") == 0) {
        return command_doctor(count - 2, arguments + 2);
    }
    const char *command = arguments[1];
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (strcmp(command, COMMANDS[i].name) == 0) {
            return COMMANDS[i].run(count - 1, arguments + 1);
        }
    }
    if (strcmp(command, "--help") == 0 || strcmp(command, "-h") == 0 ||
        strcmp(command, "help") == 0) {
        fputs(USAGE, stdout);
        return STATUS_CLEAN;
    }
    if (strcmp(command, "--version") == 0) {
        puts("guard " GUARD_VERSION);
        return STATUS_CLEAN;
    }
    message("'%s' is not a command; see 'guard --help'", command);
    return STATUS_TROUBLE;
}
