/* What the framework tells of the job: its kind, its steps, its scaler and its weights. */
#include "reducers/graphs/gradients.h"
#include "reducers/graphs/overwrites.h"
#include "reducers/graphs/recording.h"
#include "reducers/handlers/handlers.h"
#include "reducers/provenance/batches.h"
#include "reducers/provenance/parameters.h"
#include "reducers/provenance/verdicts.h"
#include "reducers/values/gauges.h"
#include "reducers/values/scaling.h"

void handle_training(struct event *event)
{
    const struct training *training = &event->training;
    switch (training->action) {
    case TRAINING_SHOWS_JOB_KIND:
        origins_learn_job_kind(training->job_kind);
        break;
    case TRAINING_ENDS_STEP:
        if (!recording_takes_end_of_step(training->thread)) {
            step_end();
        }
        break;
    case TRAINING_SCALES_LOSS: {
        struct op_label label = label_of(training->scaler.op);
        scaling_note_step(training->scaler.step, &label);
        break;
    }
    case TRAINING_SHOWS_GRADIENT_NORM:
        gauges_note_gradient_norm(training->norm.value, training->norm.label);
        break;
    case TRAINING_NAMES_GRADIENT:
        overwrites_note_gradient(training->gradient.address, training->gradient.parameter);
        break;
    case TRAINING_PLACES_WEIGHT:
        blocks_note_weight(training->placed.address, training->placed.block);
        break;
    case TRAINING_NAMES_PARAMETER:
        parameters_add(training->parameter);
        batches_note_weights();
        break;
    case TRAINING_SHOWS_LAYOUT:
        batches_learn_layout(training->layout);
        break;
    case TRAINING_SHOWS_BATCH_SIZE:
        batches_learn_size(training->batch_size);
        break;
    case TRAINING_LACKS_GRADIENTS:
        report_missing_gradients(training->weights.first, training->weights.count,
                                 training->weights.names, training->weights.site);
        break;
    }
}
