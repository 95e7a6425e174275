/* A study for programs. docs/scale-method.md lists the fields. */
#include <math.h>
#include <stdlib.h>

#include "launchers/launcher.h"
#include "view/fields.h"
#include "view/report/shared_fields.h"
#include "view/scale/scale.h"
#include "view/scale/sections.h"

static const char *const subject_keys[] = {
    [SUBJECT_DAEMON] = "daemon", [SUBJECT_LAUNCHER] = "launcher", [SUBJECT_RANK] = "rank"};

static const char *const term_keys[] = {[TERM_FIXED] = "fixed",
                                        [TERM_DIVIDED] = "divided",
                                        [TERM_WHOLE] = "whole",
                                        [TERM_SHARED] = "shared",
                                        [TERM_HOST] = "per_host",
                                        [TERM_RANK] = "per_rank",
                                        [TERM_LOCAL_RANK] = "per_local_rank"};

static const char *const scaling_names[TERMS + 1] = {[TERM_DIVIDED] = "distributed",
                                                     [TERM_WHOLE] = "replicated",
                                                     [TERM_SHARED] = "unclear",
                                                     [TERM_RANK] = "per_peer",
                                                     [TERMS] = "unclear"};

static struct field rounded(const char *name, double value)
{
    return fabs(value) < 0x1p62 ? INT(name, llround(value)) : NOTHING(name);
}

#define SHAPE_FIELDS(shape)                                                                        \
    rounded("hosts", ceil((shape).hosts)), rounded("ranks", (shape).ranks),                        \
        REAL("ranks_per_host", ranks_per_host(shape))

static void put_term(struct emitter *out, const struct law *law, size_t place)
{
    struct fit_estimate cost = law->fit.coefficients[place];
    const char *mixed[TERMS];
    size_t count = 0;

    for (size_t other = 0; other < law->count; other++)
        if (fit_mixes(&law->fit, place, other) || fit_mixes(&law->fit, other, place))
            mixed[count++] = term_keys[law->terms[other].term];
    put_object(out, term_keys[law->terms[place].term], rounded("bytes", cost.value),
               rounded("margin_bytes", ceil(cost.margin)), TEXTS("mixed_with", mixed, count));
}

static void put_footprint(struct emitter *out, const struct study *study, enum subject subject)
{
    const struct footprint *footprint = &study->footprints[subject];
    const struct law *law = &footprint->law;
    struct phrase text = describe_forecast(footprint);
    struct fit_estimate quoted =
        footprint->stands ? footprint->forecast : (struct fit_estimate){NAN, NAN};

    if (law->fit.points == 0) {
        put_fields(out, NOTHING(subject_keys[subject]));
        return;
    }
    open_object(out, subject_keys[subject], INT("runs", law->fit.points),
                INT("degrees_of_freedom", law->fit.freedom), REAL("r_squared", law->fit.r_squared),
                rounded("scatter_bytes", law->fit.scatter),
                WHEN(law->power > 0, INT("power", law->power)));
    open_with_fields(out, "terms", NULL);
    for (size_t i = 0; i < law->count; i++)
        put_term(out, law, i);
    close_object(out);
    put_fields(out, OBJECT_IF(footprint->status, "prediction", TEXT("status", footprint->status),
                              SHAPE_FIELDS(study->target), rounded("bytes", quoted.value),
                              rounded("low_bytes", quoted.value - quoted.margin),
                              rounded("high_bytes", quoted.value + quoted.margin),
                              BOOL("extrapolation", footprint->extrapolated),
                              REAL("times_ranks", footprint->reach),
                              REAL("times_hosts", footprint->host_reach), TEXT("text", text.text)));
    close_object(out);
}

#define LAYOUT_FIELDS(layout)                                                                      \
    INT("nodes", (layout)->nodes), INT("ranks", (layout)->ranks),                                  \
        INT("ranks_per_node", (layout)->ranks_per_node),                                           \
        rounded("need_bytes", (layout)->need.expected), rounded("low_bytes", (layout)->need.low),  \
        rounded("high_bytes", (layout)->need.high), INT("request_bytes", (layout)->request),       \
        TEXT(launcher_scheduler()->commands[ROLE_SUBMIT], (layout)->flags)

static void put_plan(struct emitter *out, const struct plan *plan)
{
    const struct layout *layout = &plan->layout;
    char *answer = describe_plan(plan);

    put_fields(
        out, KNOWN("size", plan->size > 0 ? plan->size : UNKNOWN), TEXT("status", plan->status),
        TEXT("text", answer), OBJECT_IF(plan->stands, "plan", LAYOUT_FIELDS(layout)),
        OBJECT_IF(plan->stands, "prediction", rounded("bytes", layout->need.expected),
                  rounded("low_bytes", layout->need.low), rounded("high_bytes", layout->need.high),
                  INT("power", plan->law.power), BOOL("extrapolation", plan->extrapolates),
                  REAL("check_percent", 100 * plan->law.check)),
        OBJECT_IF(plan->stands, "advice", INT("request_bytes", layout->request),
                  TEXT("flag", layout->flag.text), INT("margin_percent", ADVICE_MARGIN_PERCENT),
                  BOOL("exceeds_host_memory", plan->exceeds_hosts)));
    free(answer);
    FOR_ARRAY (out, "other_plans", i, plan->other_count)
        put_object(out, NULL, LAYOUT_FIELDS(&plan->others[i]));
    FOR_ARRAY (out, "next_runs", i, plan->next_run_count) {
        char *command = plan_command(plan, plan->next_runs[i]);

        put_object(out, NULL, rounded("size", plan->size > 0 ? plan->next_runs[i].size : NAN),
                   SHAPE_FIELDS(plan->next_runs[i]), TEXT("command", command));
        free(command);
    }
    FOR_ARRAY (out, "sites", i, plan->law.sites.count) {
        const struct site_law *site = need_law_site(&plan->law, i);

        open_object(out, NULL, rounded("bytes_per_rank", site->bytes_per_rank),
                    TEXT("scaling", scaling_names[site->scaling]),
                    BOOL("held_once", site->scaling == TERM_SHARED),
                    KNOWN("power", site->has_law ? site->power : UNKNOWN),
                    rounded("window_saving_bytes", site->window_saving),
                    BOOL("takes_over", site->takes_over));
        put_site(out, site->list, site->row);
        close_object(out);
    }
}

static void put_run(struct emitter *out, const struct study *study, const struct observation *run)
{
    static const char *const figures[] = {
        [SCALE_PSS] = "pss", [SCALE_ANON] = "pss_anon", [SCALE_GPU] = "gpu"};
    struct shape shape = run->shape.ranks > 0 ? run->shape : (struct shape){NAN, NAN, NAN};

    open_object(out, NULL, TEXT("record", run->file), TEXT("launcher", run->launcher),
                TEXT("daemon", run->daemon), TEXT("at", run->basis), KNOWN("size", run->size),
                SHAPE_FIELDS(shape), KNOWN("need_bytes", run->need),
                TEXT("left_out", run->left_out));
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_fields(
            out, KNOWN(phrase_of("%s_%s_bytes", subject_keys[subject], figures[study->metric]).text,
                       run->skipped ? UNKNOWN : run->pss[subject]));
    close_object(out);
}

void scale_json(FILE *file, const struct study *study)
{
    struct emitter out = json_emitter(file, 4);

    open_object(&out, NULL, INT("format_version", 1),
                INT("confidence_percent", FIT_CONFIDENCE_PERCENT),
                TEXT("metric", scale_metric_names[study->metric]));
    if (study->metric == SCALE_PSS)
        put_plan(&out, &study->plan);
    else
        put_fields(&out, NOTHING("plan"));
    FOR_ARRAY (&out, "runs", i, study->count)
        if (study_shows(study, &study->runs[i]))
            put_run(&out, study, &study->runs[i]);
    open_with_fields(&out, "fits", NULL);
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_footprint(&out, study, subject);
    close_object(&out);
    FOR_ARRAY (&out, "runs_to_add", i, study->wanted_count)
        put_object(&out, NULL, SHAPE_FIELDS(study->wanted[i]));
    FOR_ARRAY (&out, "skipped", i, study->skipped_count)
        put_object(&out, NULL, TEXT("record", study->skipped[i].file),
                   TEXT("reason", study->skipped[i].skipped));
    put_fields(&out, TEXTS("warnings", study->warnings.list, study->warnings.count));
    close_object(&out);
}
