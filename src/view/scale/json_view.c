/* The studies of footprint and of need, for programs. docs/scale.md lists the fields. */
#include <math.h>
#include <stdlib.h>

#include "view/fields.h"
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
                                                [NEED_MIXED_SHAPES] = "mixed_shapes",
                                                [NEED_MIXED_BASES] = "mixed_readings",
                                                [NEED_FALLS] = "falling",
                                                [NEED_NO_LAW] = "no_law",
                                                [NEED_CONTRADICTED] = "contradicted",
                                                [NEED_UNCERTAIN] = "uncertain",
                                                [NEED_TOO_LARGE] = "too_large"};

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
                rounded("scatter_bytes", law->fit.scatter));
    open_with_fields(out, "terms", NULL);
    for (enum term term = 0; term < TERMS; term++)
        if (subject_has_term(subject, term))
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

void scale_json(FILE *file, const struct study *study)
{
    struct emitter out = json_emitter(file, 4);

    open_object(&out, NULL, INT("format_version", 1),
                INT("confidence_percent", FIT_CONFIDENCE_PERCENT),
                TEXT("metric", metric_keys[study->metric]));
    FOR_ARRAY (&out, "runs", i, study->run_count) {
        const struct observation *run = &study->runs[i];

        open_object(&out, NULL, TEXT("record", run->file), TEXT("launcher", run->launcher),
                    TEXT("daemon", run->daemon), TEXT("at", run->basis), KNOWN("size", run->size),
                    SHAPE_FIELDS(run->shape));
        for (enum subject subject = 0; subject < SUBJECTS; subject++)
            put_fields(&out, KNOWN(pss_keys[study->metric][subject], run->pss[subject]));
        close_object(&out);
    }
    open_with_fields(&out, "fits", NULL);
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        put_law(&out, study, subject);
    close_object(&out);
    FOR_ARRAY (&out, "runs_to_add", i, study->wanted_count)
        put_object(&out, NULL, SHAPE_FIELDS(study->wanted[i]));
    FOR_ARRAY (&out, "skipped", i, study->skipped_count)
        put_object(&out, NULL, TEXT("record", study->skipped[i].file),
                   TEXT("reason", study->skipped[i].reason));
    put_fields(&out, TEXTS("warnings", study->warnings, study->warning_count));
    close_object(&out);
}

void need_study_json(FILE *file, const struct need_study *study)
{
    struct emitter out = json_emitter(file, 2);
    char *answer = describe_need_answer(study);
    size_t count;
    char **doubts = describe_need_doubts(study, &count);

    open_object(
        &out, NULL, INT("format_version", 1), INT("size", study->target),
        TEXT("status", need_status_names[study->status]), TEXT("text", answer),
        OBJECT_IF(
            study->status == NEED_OK, "prediction", INT("bytes", llround(study->range.expected)),
            INT("low_bytes", llround(study->range.low)),
            INT("high_bytes", llround(study->range.high)), INT("power", study->law.curves[0].power),
            BOOL("extrapolation", need_study_extrapolates(study))),
        OBJECT_IF(study->status == NEED_OK, "advice", INT("request_bytes", study->request),
                  TEXT("flag", study->flag.text), INT("margin_percent", ADVICE_MARGIN_PERCENT),
                  BOOL("exceeds_host_memory", study->exceeds_hosts)));
    FOR_ARRAY (&out, "runs", i, study->run_count) {
        const struct sized_run *run = &study->runs[i];

        put_object(&out, NULL, TEXT("record", run->file), INT("size", run->size),
                   KNOWN("need_bytes", run->need),
                   KNOWN("hosts", run->hosts ? (int64_t)run->hosts : UNKNOWN),
                   KNOWN("ranks", run->ranks ? (int64_t)run->ranks : UNKNOWN),
                   TEXT("at", run->basis), TEXT("left_out", run->left_out));
    }
    put_fields(&out, TEXTS("warnings", doubts, count));
    close_object(&out);
    for (size_t i = 0; i < count; i++)
        free(doubts[i]);
    free(doubts);
    free(answer);
}
