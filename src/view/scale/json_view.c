/* A study for programs. docs/scale-method.md lists the fields. */
#include <math.h>
#include <stdlib.h>

#include "launchers/launcher.h"
#include "view/fields.h"
#include "view/report/shared_fields.h"
#include "view/scale/scale.h"
#include "view/scale/sentences.h"

static const char *const subject_keys[] = {
    [SUBJECT_DAEMON] = "daemon", [SUBJECT_LAUNCHER] = "launcher", [SUBJECT_RANK] = "rank"};

static const char *const pss_keys[][SUBJECTS] = {
    [SCALE_PSS] = {"daemon_pss_bytes", "launcher_pss_bytes", "rank_pss_bytes"},
    [SCALE_ANON] = {"daemon_pss_anon_bytes", "launcher_pss_anon_bytes", "rank_pss_anon_bytes"},
    [SCALE_GPU] = {"daemon_gpu_bytes", "launcher_gpu_bytes", "rank_gpu_bytes"}};

static const char *const metric_keys[] = {
    [SCALE_PSS] = "pss", [SCALE_ANON] = "anon", [SCALE_GPU] = "gpu"};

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

static void put_term(struct emitter *out, const struct law *law, enum term term)
{
    const char *mixed[TERMS];
    size_t count = 0;

    for (enum term other = 0; other < TERMS; other++)
        if (law_mixes(law, term, other) || law_mixes(law, other, term))
            mixed[count++] = term_keys[other];
    put_object(out, term_keys[term], rounded("bytes", law->fit.coefficients[term].value),
               rounded("margin_bytes", ceil(law->fit.coefficients[term].margin)),
               TEXTS("mixed_with", mixed, count));
}

static void put_law(struct emitter *out, const struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];
    struct fit_estimate quoted =
        forecast_stands(law) ? law->forecast : (struct fit_estimate){NAN, NAN};

    if (law->fit.points == 0) {
        put_fields(out, NOTHING(subject_keys[subject]));
        return;
    }
    char *text = describe_forecast(study, subject);

    open_object(out, subject_keys[subject], INT("runs", law->fit.points),
                INT("degrees_of_freedom", law->fit.freedom), REAL("r_squared", law->fit.r_squared),
                rounded("scatter_bytes", law->fit.scatter),
                WHEN(law->has[TERM_WHOLE], INT("power", law->power)));
    open_with_fields(out, "terms", NULL);
    for (enum term term = 0; term < TERMS; term++)
        if (law->has[term])
            put_term(out, law, term);
    close_object(out);
    put_fields(out,
               OBJECT_IF(law->status != FORECAST_NONE, "prediction",
                         TEXT("status", status_names[law->status]), SHAPE_FIELDS(study->target),
                         rounded("bytes", quoted.value), rounded("low_bytes", estimate_low(quoted)),
                         rounded("high_bytes", estimate_high(quoted)),
                         BOOL("extrapolation", law->extrapolated), REAL("times_ranks", law->reach),
                         REAL("times_hosts", law->host_reach), TEXT("text", text)));
    close_object(out);
    free(text);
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
    const struct observation *largest = plan->law.largest;
    bool stands = plan->status == NEED_OK, has_size = largest && largest->size > 0;
    int64_t size = study->question.size ? study->question.size : has_size ? largest->size : UNKNOWN;
    char *answer = describe_need_answer(study);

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
        const struct next_run *run = &plan->next_runs[i];

        put_object(out, NULL, rounded("size", has_size ? run->shape.size : NAN),
                   SHAPE_FIELDS(run->shape), TEXT("command", run->command));
    }
    FOR_ARRAY (out, "sites", i, plan->law.site_count) {
        const struct site_law *site = &plan->law.sites[i];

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
    open_object(out, NULL, TEXT("record", run->file), TEXT("launcher", run->launcher),
                TEXT("daemon", run->daemon), TEXT("at", run->basis), KNOWN("size", run->size),
                WHEN(!run->skipped, SHAPE_FIELDS(run->shape)),
                WHEN(run->skipped, KNOWN("hosts", run->hosts ? (int64_t)run->hosts : UNKNOWN),
                     KNOWN("ranks", run->ranks ? (int64_t)run->ranks : UNKNOWN),
                     NOTHING("ranks_per_host")),
                KNOWN("need_bytes", run->need), TEXT("left_out", run->left_out));
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_fields(out, KNOWN(pss_keys[study->metric][subject],
                              run->skipped ? UNKNOWN : run->pss[subject]));
    close_object(out);
}

void scale_json(FILE *file, const struct study *study)
{
    struct emitter out = json_emitter(file, 4);
    bool is_of_need = question_is_of_need(&study->question);
    size_t count = 0;
    char **warnings = is_of_need ? describe_need_doubts(study, &count) : NULL;

    open_object(&out, NULL, INT("format_version", 1),
                INT("confidence_percent", FIT_CONFIDENCE_PERCENT),
                TEXT("metric", metric_keys[study->metric]));
    if (study->metric == SCALE_PSS)
        put_plan(&out, study);
    else
        put_fields(&out, NOTHING("plan"));
    FOR_ARRAY (&out, "runs", i, is_of_need ? study->count : study->run_count)
        put_run(&out, study, is_of_need ? &study->all[i] : &study->runs[i]);
    open_with_fields(&out, "fits", NULL);
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_law(&out, study, subject);
    close_object(&out);
    FOR_ARRAY (&out, "runs_to_add", i, study->wanted_count)
        put_object(&out, NULL, SHAPE_FIELDS(study->wanted[i]));
    FOR_ARRAY (&out, "skipped", i, study->skipped_count)
        put_object(&out, NULL, TEXT("record", study->skipped[i].file),
                   TEXT("reason", study->skipped[i].reason));
    put_fields(&out, is_of_need ? TEXTS("warnings", warnings, count)
                                : TEXTS("warnings", study->warnings, study->warning_count));
    close_object(&out);
    for (size_t i = 0; i < count; i++)
        free(warnings[i]);
    free(warnings);
}
