/* Puts a closed collection's findings into words, as its warnings. */
#ifndef RC_SURVEY_CATALOG_DIAGNOSIS_H
#define RC_SURVEY_CATALOG_DIAGNOSIS_H

#include "daemon/survey/catalog/collection.h"

void rc_collection_diagnose(rc_builder *builder, rc_collection *collection);

#endif
