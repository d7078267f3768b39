/* Part of gasnetex.h: the client, its endpoint, segments and teams. */

/* These are laid out as the library has them. */
struct hygex_head {
    const void *cdata;
    gex_Flags_t flags;
};
typedef struct gasneti_client_s {
    struct hygex_head head;
    const char *name;
} *gex_Client_t;
typedef struct gasneti_segment_s {
    struct hygex_head head;
    void *address;
    uintptr_t size;
} *gex_Segment_t;
typedef struct gasneti_endpoint_s {
    struct hygex_head head;
    gex_Segment_t segment;
} *gex_EP_t;
typedef struct gasneti_team_member_s {
    struct hygex_head head;
    gex_Rank_t rank, size;
    const gex_Rank_t *job_ranks;
} *gex_TM_t;
typedef struct gasneti_memkind_s *gex_MK_t;

/* A rank's segment. `mapped` is zero unless this process can load from it and store to it. */
struct hygex_peer {
    char *local;
    uintptr_t mapped;
    /* Eight bytes at any offset below this are mapped. */
    uintptr_t words;
    uintptr_t owner, size;
    uint64_t start[3];
};

extern struct gasneti_client_s hygex_client;
extern struct gasneti_endpoint_s hygex_endpoint;
extern struct gasneti_team_member_s hygex_world, hygex_pair;
/* Those past the job's ranks are all zeroes. */
extern struct hygex_peer hygex_peers[GASNET_MAXNODES];

#define GEX_CLIENT_INVALID ((gex_Client_t)0)
#define GEX_SEGMENT_INVALID ((gex_Segment_t)0)
#define GEX_EP_INVALID ((gex_EP_t)0)
#define GEX_TM_INVALID ((gex_TM_t)0)
#define GEX_MK_INVALID ((gex_MK_t)0)
#define GEX_MK_HOST ((gex_MK_t)1)

typedef struct {
    void *gex_addr;
    size_t gex_len;
} gex_Memvec_t;

#define HYGEX_QUERY(result, object, name, value)                                  \
    HYGEX_INLINE result gex_##object##_Query##name(gex_##object##_t it)           \
    {                                                                             \
        if_pf(!it) hygex_fatal("gex_" #object "_Query" #name, "the handle is invalid"); \
        return value;                                                             \
    }
#define HYGEX_OBJECT(object)                                                      \
    HYGEX_QUERY(void *, object, CData, (void *)(uintptr_t)it->head.cdata)         \
    HYGEX_QUERY(gex_Flags_t, object, Flags, it->head.flags)                       \
    HYGEX_INLINE void gex_##object##_SetCData(gex_##object##_t it, const void *cdata) \
    {                                                                             \
        if_pf(!it) hygex_fatal("gex_" #object "_SetCData", "the handle is invalid"); \
        it->head.cdata = cdata;                                                   \
    }

HYGEX_OBJECT(Client)
HYGEX_QUERY(const char *, Client, Name, it->name)

HYGEX_OBJECT(Segment)
HYGEX_QUERY(gex_Client_t, Segment, Client, &hygex_client)
HYGEX_QUERY(void *, Segment, Addr, it->address)
HYGEX_QUERY(uintptr_t, Segment, Size, it->size)

HYGEX_OBJECT(EP)
HYGEX_QUERY(gex_Client_t, EP, Client, &hygex_client)
HYGEX_QUERY(gex_Segment_t, EP, Segment, it->segment)
HYGEX_QUERY(gex_EP_Index_t, EP, Index, 0)

HYGEX_OBJECT(TM)
HYGEX_QUERY(gex_Client_t, TM, Client, &hygex_client)
HYGEX_QUERY(gex_EP_t, TM, EP, &hygex_endpoint)
HYGEX_QUERY(gex_Rank_t, TM, Rank, it->rank)
HYGEX_QUERY(gex_Rank_t, TM, Size, it->size)

int gex_Segment_Attach(gex_Segment_t *segment, gex_TM_t tm, uintptr_t size);
int gex_Segment_Create(gex_Segment_t *segment, gex_Client_t client, gex_Addr_t address,
                       uintptr_t size, gex_MK_t kind, gex_Flags_t flags);
void gex_Segment_Destroy(gex_Segment_t segment, gex_Flags_t flags);
int gex_Segment_QueryBound(gex_TM_t tm, gex_Rank_t rank, void **owner, void **local, uintptr_t *size);
int gex_EP_Create(gex_EP_t *ep, gex_Client_t client, gex_EP_Capabilities_t wanted, gex_Flags_t flags);
int gex_EP_BindSegment(gex_EP_t ep, gex_Segment_t segment, gex_Flags_t flags);
int gex_EP_PublishBoundSegment(gex_TM_t tm, gex_EP_t *eps, size_t count, gex_Flags_t flags);
uintptr_t gasnet_getMaxLocalSegmentSize(void);
#define gasnet_getMaxGlobalSegmentSize gasnet_getMaxLocalSegmentSize

/* The entry of one of a team's ranks, or null if there is no such rank. */
HYGEX_INLINE const struct hygex_peer *hygex_peer_of(gex_TM_t tm, gex_Rank_t rank)
{
    /* This test reads no memory, so a compiler takes it out of a loop of puts. */
    if_pt(tm == &hygex_world && rank < GASNET_MAXNODES) return &hygex_peers[rank];
    if_pf(!tm || rank >= tm->size) return NULL;
    return &hygex_peers[tm->job_ranks ? tm->job_ranks[rank] : rank];
}

HYGEX_INLINE gex_Event_t gex_EP_QueryBoundSegmentNB(gex_TM_t tm, gex_Rank_t rank, void **owner,
                                                    void **local, uintptr_t *size, gex_Flags_t flags)
{
    const struct hygex_peer *peer = hygex_peer_of(tm, rank);

    (void)flags;
    if (peer && peer->mapped) {
        if (owner) *owner = (void *)peer->owner;
        if (local) *local = peer->local;
        if (size) *size = peer->size;
    } else if (gex_Segment_QueryBound(tm, rank, owner, local, size) != 0 && size) {
        *size = 0;
    }
    return GEX_EVENT_INVALID;
}

size_t gex_TM_Split(gex_TM_t *made, gex_TM_t parent, int color, int key, void *scratch,
                    size_t scratch_size, gex_Flags_t flags);
size_t gex_TM_Create(gex_TM_t *made, size_t made_count, gex_TM_t parent, gex_EP_Location_t *members,
                     size_t count, gex_Addr_t *scratches, size_t scratch_size, gex_Flags_t flags);
int gex_TM_Destroy(gex_TM_t tm, gex_Memvec_t *scratch, gex_Flags_t flags);
gex_Rank_t gex_TM_TranslateRankToJobrank(gex_TM_t tm, gex_Rank_t rank);
gex_Rank_t gex_TM_TranslateJobrankToRank(gex_TM_t tm, gex_Rank_t job_rank);

HYGEX_INLINE gex_EP_Location_t gex_TM_TranslateRankToEP(gex_TM_t tm, gex_Rank_t rank, gex_Flags_t flags)
{
    gex_EP_Location_t location = { gex_TM_TranslateRankToJobrank(tm, rank), 0 };

    (void)flags;
    return location;
}

HYGEX_INLINE gex_TM_t gex_TM_Pair(gex_EP_t local, gex_EP_Index_t remote)
{
    if_pf(local != &hygex_endpoint || remote != 0)
        hygex_fatal("gex_TM_Pair", "a process has one endpoint, whose index is 0");
    return &hygex_pair;
}
