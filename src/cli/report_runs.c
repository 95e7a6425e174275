#include "cli/report_runs.h"

#include <stdlib.h>

#include "base/progress.h"
#include "cli/output.h"
#include "record/folder.h"
#include "record/reader.h"
#include "view/runs/runs.h"

static int add_file(struct run_list *list, const char *path, struct error *error)
{
    struct record record = {0};
    int result = record_load(&record, path, error);

    if (result == 0)
        run_list_add(list, path, file_owner(path), &record);
    record_release(&record);
    return result;
}

/* Returns whether all that was named could be read. */
static bool read_all(struct run_list *list, char *const *paths, size_t count)
{
    struct progress progress = progress_start();
    struct error error;
    bool good = true;

    for (size_t i = 0; i < count; i++) {
        if ((is_folder(paths[i]) ? run_list_add_folder(list, paths[i], &error)
                                 : add_file(list, paths[i], &error)) < 0) {
            run_list_add_unread(list, error.text);
            good = false;
        }
        if (count > 1 && progress_is_due(&progress))
            progress_show(&progress, "records", "%zu of %zu names", i + 1, count);
    }
    progress_end(&progress);
    return good;
}

static void say_unread(const struct run_list *list)
{
    if (list->unread_count == 1)
        say("%s", list->unread[0]);
    else if (list->unread_count > 1)
        say("%zu files or folders could not be read; the first is %s", list->unread_count,
            list->unread[0]);
}

static void show(const struct run_list *list, enum cli_format format, FILE *out)
{
    struct run_overview overview;

    run_overview_build(&overview, list);
    if (format == CLI_JSON)
        runs_json(out, &overview);
    else if (format == CLI_CSV)
        runs_csv(out, &overview);
    else
        runs_write(out, (enum document_format)format, &overview);
    run_overview_release(&overview);
}

int report_runs(char *const *paths, size_t count, enum cli_format format, const char *output)
{
    struct run_list list = {0};
    bool good = read_all(&list, paths, count) && list.count > 0;

    if (list.count == 0 || format != CLI_TABLE || output)
        say_unread(&list);
    if (list.count > 0) {
        char **inputs = run_list_files(&list, paths, count);
        FILE *out = output_open(output, inputs, count + list.count);

        show(&list, format, out);
        output_close(out);
        free(inputs);
    } else if (list.unread_count == 0) {
        say("there is no record below %s%s; in a folder, their names end in .jsonl", paths[0],
            count > 1 ? " or the other folders" : "");
    }
    run_list_release(&list);
    return good ? STATUS_OK : STATUS_BAD_INPUT;
}
