#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/keys.h"
#include "catalog/probes.h"
#include "report/issue.h"
#include "report/phrases.h"

static const char *load_command(struct arena *arena, const char *library) {
    return arena_format(arena, "culeak probe load %s", phrase_shell_word(arena, path_file_name(library)));
}

const char *issue_probe_command(struct arena *arena, const struct report *report,
                                const struct finding *finding) {
    const struct process_summary *process = report_process_of(report, finding);
    if (process && process->tool == TOOL_PROBE && process->command.count == 4)
        return arena_format(arena, "culeak-probe.exe %s --cycles %s", process->command.items[1],
                            process->command.items[3]);
    process = report_main_process(report);
    if (process && process->command.count >= 3 &&
        text_is(path_file_name(process->command.items[0]), "culeak-probe")) {
        const char *const *words = process->command.items;
        return arena_format(arena, "%s --cycles %s",
                            process->command.count > 3
                                ? load_command(arena, words[3])
                                : arena_format(arena, "culeak probe %s", phrase_shell_word(arena, words[1])),
                            phrase_shell_word(arena, words[2]));
    }
    const char *probe = probe_of_call(finding->trigger);
    bool is_in_load = false;
    for (size_t i = 0; i < finding->stack.count; i++)
        is_in_load |= finding->stack.places[i].maker == MAKER_LOADER;
    bool is_rising = finding->growth.trend == TREND_RISING;
    if (!probe && finding->module &&
        (is_rising ? finding->growth.source == SERIES_LOAD || is_in_load
                   : is_in_load && finding->judgement.known))
        return load_command(arena, finding->module);
    if (!probe && is_rising && finding->growth.source == SERIES_CONTEXT) probe = "reset";
    return probe ? arena_format(arena, "culeak probe %s", probe) : NULL;
}

static bool has_build_id(struct arena *arena, const char *path, const char *build_id) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    const void *bytes = NULL;
    ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    const char *found = "";
    for (ssize_t i = 0; i < length; i++)
        found = arena_format(arena, "%s%02x", found, ((const unsigned char *)bytes)[i]);
    elf_end(elf);
    close(descriptor);
    return length > 0 && text_is(found, build_id);
}

const char *issue_library_version(struct arena *arena, const struct place *place) {
    char path[PATH_MAX];
    if (!place->module_path || !realpath(place->module_path, path)) return NULL;
    const char *name = path_file_name(path);
    return !text_is(name, place->module) && has_build_id(arena, path, place->build_id)
               ? arena_copy(arena, name)
               : NULL;
}

const char *issue_distribution(struct arena *arena, const struct process_summary *process) {
    struct utsname system;
    if (uname(&system) != 0 || !text_is(process->host, system.nodename) || !process->system ||
        !strstr(process->system, system.release))
        return NULL;
    FILE *file = fopen("/etc/os-release", "re");
    if (!file) return NULL;
    char line[256], name[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, "PRETTY_NAME=\"%255[^\"]", name) == 1;
    fclose(file);
    return found ? arena_copy(arena, name) : NULL;
}

/* These libraries are numbered as the toolkit is. The longest number says most. */
static const char *better_version(const char *best, const char *name) {
    if (!name ||
        !text_is_one_of(name, "libcudart.so.* libnvrtc.so.* libnvrtc-builtins.so.* libnvJitLink.so.*"))
        return best;
    const char *version = strstr(name, ".so.") + strlen(".so.");
    return !best || strlen(version) > strlen(best) ? version : best;
}

const char *issue_toolkit_version(struct arena *arena, const struct report *report) {
    const char *best = NULL;
    struct map seen = {0};
    ARRAY_EACH(process, report->processes)
        ARRAY_EACH(library, process->nvidia_libraries) best = better_version(best, *library);
    ARRAY_EACH(finding, report->findings)
        for (size_t i = 0; i < finding->stack.count; i++) {
            const struct place *place = &finding->stack.places[i];
            if (better_version(NULL, place->module) && !(*map_at_text(arena, &seen, place->module))++)
                best = better_version(best, issue_library_version(arena, place));
        }
    return best;
}
