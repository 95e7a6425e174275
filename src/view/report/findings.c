/* The findings in words: what happened, and what to do about it. */
#include <stdlib.h>

#include "base/alloc.h"
#include "view/report/sections.h"
#include "view/report/shared_fields.h"
#include "view/stacks/labels.h"

enum {
    LONGEST_PLACE = 120
};

static const struct {
    const char *name;
    const char *label;
    const char *verdict;
} kinds[] = {[FINDING_LEAK] = {"leak", "Leak", "memory that kept growing, as with a leak"},
             [FINDING_UNRECEIVED_MESSAGES] = {"unreceived_messages", "Messages",
                                              "messages piling up before their receives"},
             [FINDING_COPIED_AFTER_FORK] = {"copied_after_fork", "Fork copies",
                                            "much memory in its forks' copies"},
             [FINDING_ALLOCATOR_KEEPS] = {"allocator_keeps", "Freed, kept",
                                          "much memory that was freed but kept"},
             [FINDING_FAILED_ALLOCATION] = {"failed_allocation", "Refused",
                                            "an allocation that was refused"}};

static struct phrase place_of(const struct finding *finding)
{
    struct stacks alone = *finding->stacks;
    struct site site = finding->site;
    SCOPED(site_list) list;

    site.of_mpi = false;
    alone.sites = &site;
    alone.site_count = 1;
    alone.singled_count = 0;
    site_list_build(&list, &alone, NULL, BY_LINE);
    return list.count ? site_label(&list, list.sites, LONGEST_PLACE) : phrase_of("a device");
}

static const char *advice_on_refusal(const struct job *job, int64_t bytes)
{
    int64_t most = 0;

    for (size_t i = 0; i < job->record->node_count; i++)
        most = max64(most, job->record->nodes[i] ? job->record->nodes[i]->memory_bytes : 0);
    if (job->ending == ENDING_FINISHED)
        return "The job finished without it.";
    if (most > 0 && bytes > most)
        return "No host of the job has that much: check how the size is worked out, or divide the "
               "data among more ranks.";
    return "Check ulimit -v and -d, and vm.overcommit_memory; or ask for more memory.";
}

/* The caller frees it. */
static char *text_of(const struct job *job, const struct finding *finding)
{
    static const char leak_advice[] =
        "Free or reuse it, unless the program is meant to keep it all.";
    static const char mpi_advice[] =
        "MPI holds it for you: wait for each request that this call starts, and free each "
        "communicator, datatype or window that it makes.";
    const struct site *site = &finding->site;
    struct phrase place = place_of(finding), holders = site_holders(job, site);
    struct phrase size =
        format_figure(finding->bytes, site_size_is_rough(site->resident, site->error),
                      finding->bytes >= MAX_FIGURE);
    struct phrase ranks =
        phrase_of("rank%s %s", holders_are_several(holders.text) ? "s" : "", holders.text);
    struct label time = format_duration(finding->stacks->time_ms);

    switch (finding->kind) {
    case FINDING_LEAK:
        return xasprintf("What %s allocates kept growing in %s, by %s, to %s. %s", place.text,
                         ranks.text, format_rate(finding->rate).text, size.text,
                         site->of_mpi ? mpi_advice : leak_advice);
    case FINDING_UNRECEIVED_MESSAGES:
        return xasprintf("MPI took %s in %s for messages that came before their receives. Post the "
                         "receives earlier, check that each send has one with its tag, or hold the "
                         "senders back with MPI_Ssend.",
                         size.text, ranks.text);
    case FINDING_COPIED_AFTER_FORK:
        return xasprintf("Forks in %s hold %s in copies of what was allocated before they began, "
                         "most of it by %s. A fork gets its own copy of each page that is written, "
                         "and Python writes to every object that it reads. Keep such data in "
                         "arrays or shared memory, or use fewer workers.",
                         ranks.text, size.text, place.text);
    case FINDING_ALLOCATOR_KEEPS:
        return xasprintf(
            "The allocator in %s still held %s that had been freed, at %s. Call malloc_trim(0) "
            "after freeing much, or try MALLOC_MMAP_THRESHOLD_=131072 and, with threads, "
            "MALLOC_ARENA_MAX=2. Allocators other than glibc's have their own settings.",
            ranks.text, size.text, time.text);
    default:
        return xasprintf("%s asked for %s in %s at %s, and was refused. %s", place.text, size.text,
                         ranks.text, time.text, advice_on_refusal(job, finding->bytes));
    }
}

const char *finding_verdict(const struct findings *findings)
{
    return findings->count ? kinds[findings->all[0].kind].verdict : NULL;
}

void add_findings(struct report *report)
{
    const struct finding *all = report->findings.all;
    size_t count = report->findings.count, shown = report->is_summary && count > 1 ? 1 : count;

    for (size_t i = 0; i < shown; i++) {
        char *text = text_of(report->job, &all[i]);

        document_notice(report->document, TONE_WARNING, kinds[all[i].kind].label, "%s", text);
        free(text);
    }
    if (shown < count)
        document_fact(report->document, "",
                      "and %zu smaller finding%s; 'memprofile report --all' has each",
                      count - shown, plural(count - shown));
}

void put_findings(struct emitter *out, const struct job *job)
{
    SCOPED(findings) findings;

    findings_build(&findings, job->record);
    FOR_ARRAY (out, "findings", i, findings.count) {
        const struct finding *finding = &findings.all[i];
        char *text = text_of(job, finding);

        open_object(out, NULL, TEXT("kind", kinds[finding->kind].name), TEXT("text", text),
                    INT("bytes", finding->bytes), SECONDS("time_s", finding->stacks->time_ms));
        put_holders(out, job, &finding->site);
        close_object(out);
        free(text);
    }
}
