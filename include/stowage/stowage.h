/* Stowage: GPU memory for Vulkan programs. This header includes all the others. */
#ifndef STOWAGE_STOWAGE_H
#define STOWAGE_STOWAGE_H

#include <stowage/accel.h>
#include <stowage/base.h>
#include <stowage/budget.h>
#include <stowage/checks.h>
#include <stowage/context.h>
#include <stowage/external.h>
#include <stowage/format.h>
#include <stowage/frame.h>
#include <stowage/geometry.h>
#include <stowage/inspect.h>
#include <stowage/memory.h>
#include <stowage/moves.h>
#include <stowage/pipeline.h>
#include <stowage/pipeline_cache.h>
#include <stowage/range.h>
#include <stowage/residency.h>
#include <stowage/resource.h>
#include <stowage/stats.h>
#include <stowage/timeline.h>
#include <stowage/transfer.h>
#include <stowage/transient.h>

#endif
