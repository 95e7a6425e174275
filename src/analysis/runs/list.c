#include "analysis/runs/list.h"

#include <stdlib.h>
#include <unistd.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "base/text.h"
#include "record/folder.h"
#include "record/parts.h"

void run_list_add(struct run_list *list, const char *file, uid_t owner, const struct record *record)
{
    struct run_summary *run = XAPPEND(list->runs, list->count);

    *run = run_summarize(record, file, &list->arena);
    if (owner == 0 || owner == geteuid())
        return;
    run->user = must((void *)arena_text(&list->arena, owner_name(owner)));
    if (!list->misnamed && record->run.user && !text_equal(run->user, record->run.user))
        list->misnamed = run->file;
}

void run_list_add_unread(struct run_list *list, const char *message)
{
    *XAPPEND(list->unread, list->unread_count) = must((void *)arena_text(&list->arena, message));
}

static void visit_record(void *list, const char *path, uid_t owner, const struct record *record)
{
    run_list_add(list, path, owner, record);
}

static void visit_unread(void *list, const char *message)
{
    run_list_add_unread(list, message);
}

static int compare_files(const void *a, const void *b)
{
    return compare_names(((const struct run_summary *)a)->file,
                         ((const struct run_summary *)b)->file);
}

int run_list_add_folder(struct run_list *list, const char *path, struct error *error)
{
    size_t runs = list->count, unread = list->unread_count;
    int result = folder_read(path, &(struct folder_visitor){visit_record, visit_unread, list},
                             &list->passed_over, error);

    if (list->count > runs)
        SORT(list->runs + runs, list->count - runs, compare_files);
    if (list->unread_count > unread)
        array_sort(list->unread + unread, list->unread_count - unread, sizeof(const char *),
                   compare_names_at);
    return result;
}

char **run_list_files(const struct run_list *list, char *const *named, size_t named_count)
{
    char **files = xcalloc(named_count + list->count, sizeof *files);

    memcpy(files, named, named_count * sizeof *files);
    for (size_t i = 0; i < list->count; i++)
        files[named_count + i] = (char *)list->runs[i].file;
    return files;
}

void run_list_release(struct run_list *list)
{
    free(list->runs);
    free(list->unread);
    arena_release(&list->arena);
    *list = (struct run_list){0};
}
