/* msproftx, CANN's older API for marks and ranges. While marks are off, its calls succeed and do nothing. */
#include "collector/abi/abi.h"

#include <stdlib.h>

#include "collector/marks.h"
#include "collector/queues.h"
#include "collector/session.h"
#include "common/bytes.h"

enum { STAMP_TEXT_BYTES = 128, PUSH_LIMIT = 32 };

struct stamp {
    uint32_t category;
    int32_t payload_type;
    uint64_t payload;
    char text[STAMP_TEXT_BYTES];
};

/* Deeper pushes are counted, so that their pops match, and are not recorded. */
static FAST_THREAD_LOCAL uint32_t pushed[PUSH_LIMIT], push_depth;

static struct mark stamp_mark(const struct stamp *stamp, enum mark_event event)
{
    struct mark mark = mark_now(event, NULL, NULL);
    mark.is_stamp = true;
    mark.category = stamp->category;
    mark.payload_type = stamp->payload_type;
    mark.payload = stamp->payload;
    return mark;
}

static uint32_t begin_stamp_range(const struct stamp *stamp, enum mark_event event)
{
    if (!marks_are_on())
        return 0;
    return range_begin(stamp_mark(stamp, event), stamp->text);
}

static void end_range(uint64_t id)
{
    if (id && !session_is_inert())
        range_end(id);
}

EXPORT struct stamp *ProfAclCreateStamp(void)
{
    return calloc(1, sizeof(struct stamp));
}

EXPORT void ProfAclDestroyStamp(struct stamp *stamp)
{
    free(stamp);
}

EXPORT int32_t ProfAclSetStampTraceMessage(struct stamp *stamp, const char *text, uint32_t length)
{
    if (!stamp || !text || length >= STAMP_TEXT_BYTES)
        return ACL_BAD_ARGUMENT;
    memset(stamp->text, 0, sizeof stamp->text);
    memcpy(stamp->text, text, strnlen(text, length));
    return ACL_OK;
}

EXPORT int32_t ProfAclSetStampCategory(struct stamp *stamp, uint32_t category)
{
    if (!stamp)
        return ACL_BAD_ARGUMENT;
    stamp->category = category;
    return ACL_OK;
}

/* No document says how wide the value of each type is, so it is not read. */
EXPORT int32_t ProfAclSetStampPayload(struct stamp *stamp, int32_t type, const void *value)
{
    if (!stamp || !value)
        return ACL_BAD_ARGUMENT;
    stamp->payload_type = type;
    return ACL_OK;
}

EXPORT int32_t ProfAclMark(const struct stamp *stamp)
{
    if (!stamp)
        return ACL_BAD_ARGUMENT;
    if (marks_are_on()) {
        struct mark mark = stamp_mark(stamp, EVENT_MARK);
        mark_report(&mark, stamp->text);
    }
    return ACL_OK;
}

EXPORT int32_t ProfAclPush(const struct stamp *stamp)
{
    if (!stamp)
        return ACL_BAD_ARGUMENT;
    if (push_depth < PUSH_LIMIT)
        pushed[push_depth] = begin_stamp_range(stamp, EVENT_PUSH_POP);
    else if (marks_are_on())
        queues_count_drop(KIND_ADDITIONAL);
    push_depth++;
    return ACL_OK;
}

EXPORT int32_t ProfAclPop(void)
{
    if (!push_depth)
        return ACL_BAD_ARGUMENT;
    if (--push_depth < PUSH_LIMIT)
        end_range(pushed[push_depth]);
    return ACL_OK;
}

EXPORT int32_t ProfAclRangeStart(const struct stamp *stamp, uint32_t *id)
{
    if (!stamp || !id)
        return ACL_BAD_ARGUMENT;
    *id = begin_stamp_range(stamp, EVENT_RANGE);
    return ACL_OK;
}

EXPORT int32_t ProfAclRangeStop(uint32_t id)
{
    end_range(id);
    return ACL_OK;
}

EXPORT int32_t ProfAclMarkEx(const char *text, size_t length, void *stream)
{
    if (!text || !length || length >= MARK_TEXT_BYTES || strnlen(text, length + 1) != length)
        return ACL_BAD_ARGUMENT;
    if (marks_are_on()) {
        struct mark mark = mark_now(EVENT_MARK_EX, NULL, stream);
        mark_report(&mark, text);
    }
    return ACL_OK;
}
