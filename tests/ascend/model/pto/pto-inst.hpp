// Stands where PTO's own header would.
#pragma once

#include "tests/ascend/model/cube_instructions.h"
#include "tests/ascend/model/intrinsics.h"
#include "tests/ascend/model/transfers.h"
#include "tests/ascend/model/vector_instructions.h"
