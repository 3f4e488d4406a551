#include "report/metrics.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "common/results/vitals.h"
#include "report/log/record.h"
#include "report/writer.h"

void metrics_add(struct text *text)
{
    text_add(text, "{\"errors\":%" PRIu64, writer_total(SEVERITY_ERROR));
    text_add(text, ",\"warnings\":%" PRIu64, writer_total(SEVERITY_WARNING));
    text_add(text, ",\"error_sightings\":%" PRIu64, writer_error_sightings());
    text_add(text, ",\"spikes\":%" PRIu64, (uint64_t)vitals.spikes);
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        double value = vitals.gauges[gauge].value;
        if (vitals.gauges[gauge].step != 0 && isfinite(value)) {
            text_add(text, ",\"%s\":", gauge_field(gauge));
            text_add_rounded(text, value, FLT_DECIMAL_DIG);
        }
    }
    text_add(text, "}");
}
