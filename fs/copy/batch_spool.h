/* Keeps batches in a spool, typed as they are, so that they can be loaded after their source has been let go.
 */
#pragma once

#include "copy/spool.h"
#include "spoolfs/rows.h"

RowSink *batch_spool_sink_new(Spool *spool);

/* The spool and the shape outlive the source. */
RowSource *batch_spool_source_new(const Spool *spool, const Shape *shape);
