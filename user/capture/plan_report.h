// Tells the user what a file's plan covers and what it leaves out.
#pragma once

#include "model/source.h"
#include "symbols/plan.h"

namespace infertrace {

Warning python_warning(const std::string& problem);

void report_plan(const MappedFile& file, const FilePlan& plan, EventSink& sink);

}  // namespace infertrace
