/* What a capture lacks, in the user's terms: how many kernels and how much time, and why. */
#ifndef PARSER_MODEL_SHORTFALL_H
#define PARSER_MODEL_SHORTFALL_H

#include "parser/model/model.h"

/* Adds those sentences to the notes of a model whose ledger is complete, so that every first screen has them. */
void note_shortfall(struct model *model);
/* Why a model may have kernels that nothing describes, as the end of a sentence. */
const char *why_undescribed(const struct model *model);
/* Whether so many undescribed kernels, or so much of their time, are worth the user's attention. */
bool undescribed_matter(const struct device *device, uint64_t count, int64_t ns);

#endif
