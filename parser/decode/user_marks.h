/* The host's records of user marks. */
#ifndef PARSER_DECODE_USER_MARKS_H
#define PARSER_DECODE_USER_MARKS_H

#include "parser/decode/dictionary.h"
#include "parser/model/marks.h"

/* Gives them by start, with the segments of long messages joined. Returns -1 without memory. */
int decode_user_marks(struct folder *host, struct dictionary *dictionary, user_mark_array *marks);

#endif
