#include "api/dataflow/dataflow_api.h"
