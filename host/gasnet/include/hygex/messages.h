/* Part of gasnetex.h: Active Messages. */

typedef uint8_t gex_AM_Index_t;
typedef int32_t gex_AM_Arg_t;
typedef struct gasneti_token_s *gex_Token_t;
/* In C23 this means no parameters, as in C++, so handlers are cast to it. */
typedef void (*gex_AM_Fn_t)();

#define GEX_AM_INDEX_BASE 128
typedef struct {
    gex_AM_Index_t gex_index;
    gex_AM_Fn_t gex_fnptr;
    gex_Flags_t gex_flags;
    unsigned int gex_nargs;
    const void *gex_cdata;
    const char *gex_name;
} gex_AM_Entry_t;
int gex_EP_RegisterHandlers(gex_EP_t ep, gex_AM_Entry_t *table, size_t count);

typedef struct {
    gex_Rank_t gex_srcrank;
    gex_EP_t gex_ep;
    const gex_AM_Entry_t *gex_entry;
    int gex_is_req;
    int gex_is_long;
} gex_Token_Info_t;
typedef unsigned int gex_TI_t;
#define GEX_TI_SRCRANK ((gex_TI_t)0x01)
#define GEX_TI_ENTRY ((gex_TI_t)0x02)
#define GEX_TI_IS_REQ ((gex_TI_t)0x04)
#define GEX_TI_IS_LONG ((gex_TI_t)0x08)
#define GEX_TI_EP ((gex_TI_t)0x10)
#define GEX_TI_ALL ((gex_TI_t)0x1f)
#define GASNET_SUPPORTS_TI_SRCRANK 1
#define GASNET_SUPPORTS_TI_ENTRY 1
#define GASNET_SUPPORTS_TI_IS_REQ 1
#define GASNET_SUPPORTS_TI_IS_LONG 1
#define GASNET_SUPPORTS_TI_EP 1
gex_TI_t gex_Token_Info(gex_Token_t token, gex_Token_Info_t *info, gex_TI_t wanted);

enum hygex_shape { HYGEX_SHORT, HYGEX_MEDIUM, HYGEX_LONG };

/* The limits are the same for every peer, option and number of arguments. */
size_t hygex_max_payload(enum hygex_shape shape, int is_request);
HYGEX_INLINE unsigned int gex_AM_MaxArgs(void) { return 16; }
#define HYGEX_LIMITS(name, shape, is_request)                                                      \
    HYGEX_INLINE size_t gex_AM_LUB##name(void) { return hygex_max_payload(shape, is_request); }    \
    HYGEX_INLINE size_t gex_AM_Max##name(gex_TM_t tm, gex_Rank_t rank, const gex_Event_t *local,   \
                                         gex_Flags_t flags, unsigned int args)                     \
    {                                                                                              \
        return (void)tm, (void)rank, (void)local, (void)flags, (void)args, gex_AM_LUB##name();     \
    }
#define HYGEX_TOKEN_LIMIT(name)                                                                    \
    HYGEX_INLINE size_t gex_Token_Max##name(gex_Token_t token, const gex_Event_t *local,           \
                                            gex_Flags_t flags, unsigned int args)                  \
    {                                                                                              \
        return (void)token, (void)local, (void)flags, (void)args, gex_AM_LUB##name();              \
    }
HYGEX_LIMITS(RequestMedium, HYGEX_MEDIUM, 1)
HYGEX_LIMITS(RequestLong, HYGEX_LONG, 1)
HYGEX_LIMITS(ReplyMedium, HYGEX_MEDIUM, 0)
HYGEX_LIMITS(ReplyLong, HYGEX_LONG, 0)
HYGEX_TOKEN_LIMIT(ReplyMedium)
HYGEX_TOKEN_LIMIT(ReplyLong)

struct hygex_args {
    gex_Flags_t flags;
    unsigned int count;
    gex_AM_Arg_t values[16];
};

/*
 * HYGEX_ARGS(flags, ...) is the address of a hygex_args. The flags are in the list so that it is
 * never empty, and more than 16 arguments make a count that does not compile.
 */
#ifdef __cplusplus
HYGEX_INLINE const struct hygex_args *hygex_address_of(const struct hygex_args &args) { return &args; }
#define HYGEX_TEMPORARY(...) hygex_address_of(hygex_args{ __VA_ARGS__ })
#else
#define HYGEX_TEMPORARY(...) (&(const struct hygex_args){ __VA_ARGS__ })
#endif
#define HYGEX_FIRST(first, ...) first
#define HYGEX_COUNT(...) \
    HYGEX_18TH(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define HYGEX_18TH(z, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count##u
#define HYGEX_ARGS(...) \
    HYGEX_FILL(HYGEX_COUNT(__VA_ARGS__), __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ~)
#define HYGEX_FOUR(a, b, c, d) (gex_AM_Arg_t)(a), (gex_AM_Arg_t)(b), (gex_AM_Arg_t)(c), (gex_AM_Arg_t)(d)
#define HYGEX_FILL(count, flags, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...)              \
    HYGEX_TEMPORARY((gex_Flags_t)(flags), count,                                                   \
                    { HYGEX_FOUR(a, b, c, d), HYGEX_FOUR(e, f, g, h), HYGEX_FOUR(i, j, k, l),      \
                      HYGEX_FOUR(m, n, o, p) })
/* For calls with no flags, whose list starts with some other parameter. */
#define HYGEX_ARGS_AFTER(...) HYGEX_SKIP(HYGEX_COUNT(__VA_ARGS__), __VA_ARGS__, 0)
#define HYGEX_SKIP(count, first, ...) HYGEX_PAD(count, __VA_ARGS__)
#define HYGEX_PAD(count, ...) HYGEX_FILL(count, 0, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)

int hygex_request(enum hygex_shape shape, gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                  const void *source, size_t len, void *destination, gex_Event_t *local,
                  const struct hygex_args *args);
int hygex_reply(enum hygex_shape shape, gex_Token_t token, gex_AM_Index_t handler, const void *source,
                size_t len, void *destination, gex_Event_t *local, const struct hygex_args *args);

/* A Short of up to two arguments goes in registers. Stores would queue behind those to the ring. */
int hygex_request_few(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler, unsigned int count,
                      gex_AM_Arg_t first, gex_AM_Arg_t second);
int hygex_reply_few(gex_Token_t token, gex_AM_Index_t handler, unsigned int count, gex_AM_Arg_t first,
                    gex_AM_Arg_t second);

HYGEX_INLINE int hygex_request_short(gex_TM_t tm, gex_Rank_t rank, gex_AM_Index_t handler,
                                     const struct hygex_args *args)
{
    if (args->count <= 2 && !(args->flags & GEX_FLAG_IMMEDIATE))
        return hygex_request_few(tm, rank, handler, args->count, args->values[0], args->values[1]);
    return hygex_request(HYGEX_SHORT, tm, rank, handler, NULL, 0, NULL, GEX_EVENT_NOW, args);
}

HYGEX_INLINE int hygex_reply_short(gex_Token_t token, gex_AM_Index_t handler, const struct hygex_args *args)
{
    if (args->count <= 2) return hygex_reply_few(token, handler, args->count, args->values[0], args->values[1]);
    return hygex_reply(HYGEX_SHORT, token, handler, NULL, 0, NULL, GEX_EVENT_NOW, args);
}

#define gex_AM_RequestShort(tm, rank, handler, ...) \
    hygex_request_short(tm, rank, handler, HYGEX_ARGS(__VA_ARGS__))
#define gex_AM_RequestMedium(tm, rank, handler, source, len, local, ...) \
    hygex_request(HYGEX_MEDIUM, tm, rank, handler, source, len, NULL, local, HYGEX_ARGS(__VA_ARGS__))
#define gex_AM_RequestLong(tm, rank, handler, source, len, destination, local, ...) \
    hygex_request(HYGEX_LONG, tm, rank, handler, source, len, destination, local, HYGEX_ARGS(__VA_ARGS__))
#define gex_AM_ReplyShort(token, handler, ...) hygex_reply_short(token, handler, HYGEX_ARGS(__VA_ARGS__))
#define gex_AM_ReplyMedium(token, handler, source, len, local, ...) \
    hygex_reply(HYGEX_MEDIUM, token, handler, source, len, NULL, local, HYGEX_ARGS(__VA_ARGS__))
#define gex_AM_ReplyLong(token, handler, source, len, destination, local, ...) \
    hygex_reply(HYGEX_LONG, token, handler, source, len, destination, local, HYGEX_ARGS(__VA_ARGS__))

#define GASNET_SUPPORTS_AM_CANCEL 20240418L
#define GASNET_SUPPORTS_AM_COMMIT_V2 20240906L
typedef struct gasneti_srcdesc_s {
    void *address;
    size_t size;
} *gex_AM_SrcDesc_t;
#define GEX_AM_SRCDESC_NO_OP ((gex_AM_SrcDesc_t)0)
HYGEX_INLINE void *gex_AM_SrcDescAddr(gex_AM_SrcDesc_t descriptor) { return descriptor->address; }
HYGEX_INLINE size_t gex_AM_SrcDescSize(gex_AM_SrcDesc_t descriptor) { return descriptor->size; }

gex_AM_SrcDesc_t hygex_prepare(enum hygex_shape shape, gex_TM_t tm, gex_Rank_t rank, gex_Token_t token,
                               const void *buffer, size_t least, size_t most, gex_Event_t *local,
                               unsigned int args);
int hygex_commit(gex_AM_SrcDesc_t descriptor, gex_AM_Index_t handler, size_t len, void *destination,
                 const struct hygex_args *args);
int hygex_cancel(gex_AM_SrcDesc_t descriptor);

#define gex_AM_PrepareRequestMedium(tm, rank, buffer, least, most, local, flags, args) \
    ((void)(flags), hygex_prepare(HYGEX_MEDIUM, tm, rank, NULL, buffer, least, most, local, args))
#define gex_AM_PrepareRequestLong(tm, rank, buffer, least, most, destination, local, flags, args) \
    ((void)(flags), (void)(destination), hygex_prepare(HYGEX_LONG, tm, rank, NULL, buffer, least, most, local, args))
#define gex_AM_PrepareReplyMedium(token, buffer, least, most, local, flags, args) \
    ((void)(flags), hygex_prepare(HYGEX_MEDIUM, NULL, 0, token, buffer, least, most, local, args))
#define gex_AM_PrepareReplyLong(token, buffer, least, most, destination, local, flags, args) \
    ((void)(flags), (void)(destination), hygex_prepare(HYGEX_LONG, NULL, 0, token, buffer, least, most, local, args))

#define gex_AM_CommitRequestMedium(descriptor, handler, ...) \
    ((void)hygex_commit(descriptor, handler, HYGEX_FIRST(__VA_ARGS__, ~), NULL, HYGEX_ARGS_AFTER(__VA_ARGS__)))
#define gex_AM_CommitRequestLong(descriptor, handler, len, ...) \
    ((void)hygex_commit(descriptor, handler, len, HYGEX_FIRST(__VA_ARGS__, ~), HYGEX_ARGS_AFTER(__VA_ARGS__)))
#define gex_AM_CommitRequestMedium_v2(descriptor, handler, len, ...) \
    hygex_commit(descriptor, handler, len, NULL, HYGEX_ARGS(__VA_ARGS__))
#define gex_AM_CommitRequestLong_v2(descriptor, handler, len, destination, ...) \
    hygex_commit(descriptor, handler, len, destination, HYGEX_ARGS(__VA_ARGS__))
#define gex_AM_CancelRequestMedium(descriptor, flags) ((void)(flags), hygex_cancel(descriptor))

/* A descriptor knows what it was prepared as. */
#define gex_AM_CommitReplyMedium gex_AM_CommitRequestMedium
#define gex_AM_CommitReplyLong gex_AM_CommitRequestLong
#define gex_AM_CommitReplyMedium_v2 gex_AM_CommitRequestMedium_v2
#define gex_AM_CommitReplyLong_v2 gex_AM_CommitRequestLong_v2
#define gex_AM_CancelRequestLong gex_AM_CancelRequestMedium
#define gex_AM_CancelReplyMedium gex_AM_CancelRequestMedium
#define gex_AM_CancelReplyLong gex_AM_CancelRequestMedium

/* The names that end in a number of arguments, which the installer writes out. */
#include <hygex/arities.h>
