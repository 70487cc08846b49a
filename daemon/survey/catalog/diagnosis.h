/* Puts a closed collection's findings into words, as its warnings. */
#pragma once

#include "daemon/survey/catalog/collection.h"

void rc_collection_diagnose(rc_builder *builder, rc_collection *collection);
