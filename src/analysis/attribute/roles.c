#include "analysis/attribute/roles.h"

#include "analysis/attribute/origin.h"
#include "analysis/attribute/scripts.h"
#include "analysis/thresholds.h"
#include "base/keys.h"
#include "catalog/runtimes.h"

/* What all the processes of one program did. A forked worker is the program still, whatever it does itself.
 */
enum deed { IS_NAMED = 1, STARTED_ANOTHER = 2, DID_USERS_WORK = 4, KEPT_MUCH = 8, IS_COMMAND = 16 };

bool process_hides_scripts(const struct process *process) {
    return text_is_one_of(path_file_name(process->program), other_interpreter_programs);
}

bool process_is_interpreter(const struct process *process) {
    ARRAY_EACH(module, process->modules)
        if (module->maker == MAKER_INTERPRETER) return true;
    return process_hides_scripts(process);
}

static bool is_called(const struct process *process, const char *names) {
    return text_is_one_of(path_file_name(process->program), names) ||
           (process->arguments.count &&
            text_is_one_of(path_file_name(process->arguments.items->text), names));
}

/* A command line can be one argument, as after sh -c. */
static void note_words(struct arena *arena, struct map *words, const char *argument) {
    char *rest = arena_copy(arena, argument);
    for (const char *word; (word = strsep(&rest, " \t\n;|&()<>'\"`"));)
        if (*word) *map_at_text(arena, words, path_file_name(word)) = true;
}

static bool is_among(const struct map *words, const struct process *process) {
    return map_get_text(words, path_file_name(process->program)) ||
           (process->arguments.count && map_get_text(words, path_file_name(process->arguments.items->text)));
}

/* culeak sees no frames of these languages, so it goes by the command line. */
static bool names_users_script(const struct process *process) {
    if (!process_hides_scripts(process)) return false;
    ARRAY_EACH(argument, process->arguments) {
        const char *path = argument->text;
        if (path && text_is_one_of(strrchr(path, '.'), other_script_suffixes) && !is_system_file(path) &&
            !is_in_package_folder(path))
            return true;
    }
    return false;
}

static bool runs_users_code(const struct analysis_options *options, const struct process *process) {
    if (names_users_script(process)) return true;
    ARRAY_EACH(frame, process->frames) {
        const struct module *module = frame->module ? ROW(process->modules, frame->module) : NULL;
        const struct line *line = frame->line_count ? ROW(process->lines, frame->first_line) : NULL;
        if (module ? module_owner(options, module) == OWNER_PROGRAM
                   : frame->role >= ROLE_SCRIPT && line && script_is_users(options, frame, line))
            return true;
    }
    return false;
}

static bool works_on_gpu(const struct process *process) {
    ARRAY_EACH(site, process->sites)
        if (kind_has((enum kind)site->kind, KIND_GPU_MEMORY)) return true;
    return process->shutdown_launches > 0;
}

static bool keeps_much(const struct process *process) {
    int64_t bytes = 0;
    ARRAY_EACH(site, process->sites)
        if (site->kind == KIND_HOST && site->bytes > 0) bytes += site->bytes;
    return bytes >= MATTERING_BYTES;
}

static bool is_installed(const struct process *process) {
    ARRAY_EACH(module, process->modules)
        if (text_is(module->path, process->program)) return module_is_installed(module);
    return is_in_package_folder(process->program);
}

static enum role_in_run role_of(const struct process *process, uint64_t deeds) {
    if (process->tool != TOOL_CULEAK || !is_installed(process)) return RUN_USERS;
    /* A named program from outside the system is there to be checked, whatever it starts. */
    bool may_be_launcher =
        !(deeds & IS_NAMED) || is_system_file(process->program) || process_is_interpreter(process);
    bool only_launches =
        is_called(process, launcher_programs) ||
        (may_be_launcher && deeds & STARTED_ANOTHER && !(deeds & (KEPT_MUCH | DID_USERS_WORK)));
    if (only_launches || !(deeds & (IS_NAMED | DID_USERS_WORK))) return RUN_HELPER;
    if (!(deeds & IS_NAMED) || process_is_interpreter(process)) return RUN_USERS;
    return deeds & IS_COMMAND ? RUN_COMMAND : RUN_NAMED;
}

static uint64_t *deeds_of(struct arena *arena, struct map *deeds, const struct process *process) {
    return map_at_text(arena, deeds, process->program);
}

/* The processes are in the order that they started, so the latest with a pid is the one that forked or called
 * exec. */
static void note_starters(struct arena *arena, struct map *deeds, const struct capture *capture) {
    struct map latest = {0};
    ARRAY_EACH(process, capture->processes) {
        uint64_t link = map_get(&latest, (uint64_t)process->pid);
        if (!link) link = map_get(&latest, (uint64_t)process->parent_pid);
        const struct process *starter = link ? ROW(capture->processes, link) : NULL;
        if (starter && !text_is(starter->program, process->program))
            *deeds_of(arena, deeds, starter) |= STARTED_ANOTHER;
        *map_at(arena, &latest, (uint64_t)process->pid) = (uint64_t)LINK_TO(capture->processes, process);
    }
}

const enum role_in_run *roles_of(struct arena *arena, const struct analysis_options *options,
                                 const struct capture *capture) {
    struct map words = {0}, deeds = {0};
    ARRAY_EACH(process, capture->processes) {
        if (!process->is_root) continue;
        ARRAY_EACH(argument, process->arguments) note_words(arena, &words, argument->text);
    }
    ARRAY_EACH(process, capture->processes)
        *deeds_of(arena, &deeds, process) |=
            (process->is_root ? IS_COMMAND | IS_NAMED : 0) | (is_among(&words, process) ? IS_NAMED : 0) |
            (works_on_gpu(process) || runs_users_code(options, process) ? DID_USERS_WORK : 0) |
            (keeps_much(process) ? KEPT_MUCH : 0);
    note_starters(arena, &deeds, capture);
    enum role_in_run *roles = ARENA_NEW(arena, enum role_in_run, capture->processes.count);
    ARRAY_EACH(process, capture->processes)
        roles[process - capture->processes.items] = role_of(process, *deeds_of(arena, &deeds, process));
    return roles;
}
