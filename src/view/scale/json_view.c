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

static const char *const pss_keys[][SUBJECTS] = {
    [SCALE_PSS] = {"daemon_pss_bytes", "launcher_pss_bytes", "rank_pss_bytes"},
    [SCALE_ANON] = {"daemon_pss_anon_bytes", "launcher_pss_anon_bytes", "rank_pss_anon_bytes"},
    [SCALE_GPU] = {"daemon_gpu_bytes", "launcher_gpu_bytes", "rank_gpu_bytes"}};

static const char *const term_keys[] = {[TERM_FIXED] = "fixed",
                                        [TERM_DIVIDED] = "divided",
                                        [TERM_WHOLE] = "whole",
                                        [TERM_SHARED] = "shared",
                                        [TERM_HOST] = "per_host",
                                        [TERM_RANK] = "per_rank",
                                        [TERM_LOCAL_RANK] = "per_local_rank"};

static const char *const status_names[] = {[FORECAST_OK] = "ok",
                                           [FORECAST_NO_INTERVAL] = "no_interval",
                                           [FORECAST_UNSUPPORTED] = "unsupported",
                                           [FORECAST_UNCERTAIN] = "uncertain",
                                           [FORECAST_NEGATIVE] = "negative",
                                           [FORECAST_TOO_LARGE] = "too_large"};

static const char *const need_status_names[] = {[NEED_OK] = "ok",
                                                [NEED_TOO_FEW_SIZES] = "too_few_sizes",
                                                [NEED_TOO_FEW_SHAPES] = "too_few_shapes",
                                                [NEED_MIXED_BASES] = "mixed_readings",
                                                [NEED_FALLS] = "falling",
                                                [NEED_NO_LAW] = "no_law",
                                                [NEED_CONTRADICTED] = "contradicted",
                                                [NEED_UNCERTAIN] = "uncertain",
                                                [NEED_TOO_LARGE] = "too_large",
                                                [NEED_NOTHING_FITS] = "nothing_fits"};

static const char *const scaling_names[] = {[SCALING_UNCLEAR] = "unclear",
                                            [SCALING_DISTRIBUTED] = "distributed",
                                            [SCALING_REPLICATED] = "replicated",
                                            [SCALING_PER_PEER] = "per_peer",
                                            [SCALING_ONCE] = "unclear"};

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
    struct phrase text = describe_forecast(study, subject);
    struct fit_estimate quoted =
        forecast_stands(footprint) ? footprint->forecast : (struct fit_estimate){NAN, NAN};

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
    put_fields(out, OBJECT_IF(footprint->status != FORECAST_NONE, "prediction",
                              TEXT("status", status_names[footprint->status]),
                              SHAPE_FIELDS(study->target), rounded("bytes", quoted.value),
                              rounded("low_bytes", estimate_low(quoted)),
                              rounded("high_bytes", estimate_high(quoted)),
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

static void put_plan(struct emitter *out, const struct study *study)
{
    const struct plan *plan = &study->plan;
    const struct layout *layout = &plan->layout;
    bool stands = plan->status == NEED_OK;
    int64_t size = study_planned_size(study);
    char *answer = describe_plan(study);

    put_fields(
        out, KNOWN("size", size), TEXT("status", need_status_names[plan->status]),
        TEXT("text", answer), OBJECT_IF(stands, "plan", LAYOUT_FIELDS(layout)),
        OBJECT_IF(stands, "prediction", rounded("bytes", layout->need.expected),
                  rounded("low_bytes", layout->need.low), rounded("high_bytes", layout->need.high),
                  INT("power", plan->law.power), BOOL("extrapolation", plan->extrapolates),
                  REAL("check_percent", 100 * plan->law.check)),
        OBJECT_IF(stands, "advice", INT("request_bytes", layout->request),
                  TEXT("flag", layout->flag.text), INT("margin_percent", ADVICE_MARGIN_PERCENT),
                  BOOL("exceeds_host_memory", plan->exceeds_hosts)));
    free(answer);
    FOR_ARRAY (out, "other_plans", i, plan->other_count)
        put_object(out, NULL, LAYOUT_FIELDS(&plan->others[i]));
    FOR_ARRAY (out, "next_runs", i, plan->next_run_count) {
        char *command = plan_command(plan, plan->next_runs[i]);

        put_object(out, NULL, rounded("size", size > 0 ? plan->next_runs[i].size : NAN),
                   SHAPE_FIELDS(plan->next_runs[i]), TEXT("command", command));
        free(command);
    }
    FOR_ARRAY (out, "sites", i, plan->law.sites.count) {
        const struct site_law *site = need_law_site(&plan->law, i);

        open_object(out, NULL, rounded("bytes_per_rank", site->bytes_per_rank),
                    TEXT("scaling", scaling_names[site->scaling]),
                    BOOL("held_once", site->scaling == SCALING_ONCE),
                    KNOWN("power", site->has_law ? site->power : UNKNOWN),
                    rounded("window_saving_bytes", site->window_saving),
                    BOOL("takes_over", site->takes_over));
        put_site(out, site->list, site->row);
        close_object(out);
    }
}

static void put_run(struct emitter *out, const struct study *study, const struct observation *run)
{
    struct shape shape = run->shape.ranks > 0 ? run->shape : (struct shape){NAN, NAN, NAN};

    open_object(out, NULL, TEXT("record", run->file), TEXT("launcher", run->launcher),
                TEXT("daemon", run->daemon), TEXT("at", run->basis), KNOWN("size", run->size),
                SHAPE_FIELDS(shape), KNOWN("need_bytes", run->need),
                TEXT("left_out", run->left_out));
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_fields(out, KNOWN(pss_keys[study->metric][subject],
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
        put_plan(&out, study);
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
                   TEXT("reason", study->skipped[i].reason));
    put_fields(&out, TEXTS("warnings", study->warnings.list, study->warnings.count));
    close_object(&out);
}
