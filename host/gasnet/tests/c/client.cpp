// Every header in C++, where arguments must not narrow and macros take template arguments.
#include <gasnet.h>
#include <gasnet_mk.h>
#include <gasnet_ratomic.h>
#include <gasnet_tools.h>
#include <gasnet_vis.h>
#include <hydrant.h>

#include <algorithm>
#include <vector>

#define CHECK(condition) ((condition) ? (void)0 : gasnett_fatalerror("line %d: %s", __LINE__, #condition))

static int sum;

template <typename T> static void add(gex_Token_t, void *data, size_t len, gex_AM_Arg_t a, gex_AM_Arg_t b)
{
    CHECK(len == sizeof(T));
    sum += *static_cast<T *>(data) + a + b;
}

int main(int argc, char **argv)
{
    gex_Client_t client;
    gex_EP_t ep;
    gex_TM_t tm;
    gex_Segment_t segment;
    gex_AD_t ad;
    gex_AM_Entry_t entry = { 0, reinterpret_cast<gex_AM_Fn_t>(reinterpret_cast<void (*)()>(&add<int>)),
                             GEX_FLAG_AM_MEDIUM | GEX_FLAG_AM_REQUEST, 2, nullptr, "add" };

    CHECK(gex_Client_Init(&client, &ep, &tm, "CXX", &argc, &argv, 0) == GASNET_OK);
    CHECK(gex_EP_RegisterHandlers(ep, &entry, 1) == GASNET_OK);
    CHECK(gex_Segment_Attach(&segment, tm, GASNET_PAGESIZE) == GASNET_OK);
    const gex_Rank_t me = gex_TM_QueryRank(tm), next = (me + 1) % gex_TM_QuerySize(tm);

    int payload = 100;
    size_t wide = 20, evaluations = 0;
    gex_AM_RequestMedium2(tm, next, entry.gex_index, &payload, sizeof payload, GEX_EVENT_NOW, 0, wide, ++evaluations);
    gex_AM_SrcDesc_t draft = gex_AM_PrepareRequestMedium(tm, next, &payload, 4, 4, GEX_EVENT_NOW, 0, 2);
    gex_AM_CommitRequestMedium2(draft, entry.gex_index, sizeof payload, wide, ++evaluations);
    GASNET_BLOCKUNTIL(sum == 243);

    void *there = nullptr;
    std::vector<double> out(50, 1.5), back(50);
    gex_Event_Wait(gex_EP_QueryBoundSegmentNB(tm, next, &there, nullptr, nullptr, 0));
    gex_RMA_PutBlocking(tm, next, there, out.data(), 400, 0);
    gex_AD_Create(&ad, tm, GEX_DT_DBL, GEX_OP_MULT, 0);
    gex_Event_Wait(gex_AD_OpNB_DBL(ad, nullptr, next, there, GEX_OP_MULT, 3, 0, 0));
    gex_RMA_GetBlocking(tm, back.data(), next, there, 400, 0);
    CHECK(back[0] == 4.5 && std::count(back.begin(), back.end(), 1.5) == 49);

    gex_Event_Wait(gex_Coll_BarrierNB(tm, 0));
    gex_AD_Destroy(ad);
    printf("%u the end\n", me);
}
