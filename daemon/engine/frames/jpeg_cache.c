#include "daemon/engine/frames/jpeg_cache.h"

#include "daemon/base/log.h"

#include <stdlib.h>
#include <string.h>

enum { SHARD_BYTES = 16 << 20, SHARDS_IN_BUDGET = 16 };
enum { USUAL_RATIO = 8, USUAL_HEADER_BYTES = 1024, ROWS_PER_READ = 16 };

/* One stream's JPEGs. */
typedef struct rc_jpeg_stream {
    int64_t *starts;   /* the number of each episode's first, and then how many there are */
    uint8_t *verdicts; /* by number */
    size_t usual_bytes;
    int64_t shard_rows;
    size_t first_shard;
} jpeg_stream;

/* Its segment holds an offset from its own start for each JPEG and for the end, and then them. */
typedef struct rc_jpeg_shard {
    rc_segment *segment; /* NULL until its size is known */
    int32_t stream, first_episode;
    int64_t first, end; /* numbers */
    bool unreadable;
} jpeg_shard;

/* Some rows of one episode, out of a shard. */
typedef struct run {
    const rc_stream *stream;
    rc_rows rows;
    rc_blobs jpegs;
} run;

typedef struct loading {
    rc_store *store;
    run *runs;
    int32_t run_count;
    size_t header_bytes, bytes;
} loading;

static bool cut_shards(rc_jpeg_cache *self, int32_t stream, rc_arena *arena) {
    jpeg_stream *own = &self->streams[stream];
    int64_t total = own->starts[self->index->episode_count];
    size_t bytes = rc_cache_limit(self->engine->host.cache) / SHARDS_IN_BUDGET;
    own->shard_rows = (int64_t)((bytes < SHARD_BYTES ? bytes : SHARD_BYTES) / own->usual_bytes) + 1;
    own->first_shard = self->shard_count;
    int32_t episode = 0;
    for (int64_t first = 0; first < total; first += own->shard_rows) {
        jpeg_shard *shards = rc_arena_grow(arena, self->shards, self->shard_count, sizeof *shards);
        if (!shards)
            return false;
        while (own->starts[episode + 1] <= first)
            episode++;
        int64_t end = first + own->shard_rows < total ? first + own->shard_rows : total;
        shards[self->shard_count++] = (jpeg_shard){NULL, stream, episode, first, end, false};
        self->shards = shards;
    }
    return true;
}

static bool open_stream(rc_jpeg_cache *self, int32_t stream, rc_arena *arena) {
    const rc_index *index = self->index;
    jpeg_stream *own = &self->streams[stream];
    for (int32_t e = 0; e < index->episode_count; e++) {
        const rc_stream *each = &index->episodes[e].streams[stream];
        size_t usual = rc_row_bytes(&each->view.row) / USUAL_RATIO + USUAL_HEADER_BYTES;
        if (each->view.codec && usual > own->usual_bytes)
            own->usual_bytes = usual;
    }
    if (own->usual_bytes == 0)
        return true;
    if (!(own->starts = rc_arena_array(arena, (size_t)index->episode_count + 1, sizeof(int64_t))))
        return false;
    for (int32_t e = 0; e < index->episode_count; e++) {
        const rc_stream *each = &index->episodes[e].streams[stream];
        own->starts[e + 1] = own->starts[e] + (each->view.codec ? each->timeline.clock.count : 0);
    }
    own->verdicts = rc_arena_array(arena, (size_t)own->starts[index->episode_count], 1);
    return own->verdicts && cut_shards(self, stream, arena);
}

bool rc_jpeg_cache_open(rc_jpeg_cache *self, rc_engine *engine, const rc_transform_plans *designs,
                        rc_error *error) {
    const rc_spec *spec = designs->spec;
    *self = (rc_jpeg_cache){
        .engine = engine,
        .index = designs->index,
        .streams = rc_arena_array(designs->arena, (size_t)spec->stream_count, sizeof(jpeg_stream)),
        .pass_version = rc_cache_version(engine->host.cache),
    };
    bool ok = self->streams;
    for (const rc_output_spec *o = spec->outputs; o < spec->outputs + spec->output_count; o++)
        for (const int32_t *stream = o->from; ok && stream < o->from + o->from_count; stream++)
            ok = self->streams[*stream].starts || open_stream(self, *stream, designs->arena);
    return ok || rc_fail_memory(error);
}

void rc_jpeg_cache_close(rc_jpeg_cache *self) {
    for (size_t i = 0; i < self->shard_count; i++)
        if (self->shards[i].segment)
            rc_cache_drop(self->engine->host.cache, self->shards[i].segment);
    *self = (rc_jpeg_cache){0};
}

static const char *memory_of(const jpeg_shard *shard) {
    return shard->segment ? rc_segment_memory(shard->segment) : NULL;
}

void rc_jpeg_cache_find(const rc_jpeg_cache *self, int32_t episode, int32_t stream, int32_t row,
                        rc_jpeg *jpeg) {
    const jpeg_stream *own = &self->streams[stream];
    int64_t number = own->starts[episode] + row;
    const jpeg_shard *shard = &self->shards[own->first_shard + (size_t)(number / own->shard_rows)];
    const char *memory = memory_of(shard);
    jpeg->verdict = &own->verdicts[number];
    if (memory) {
        const size_t *offsets = (const size_t *)memory + (number - shard->first);
        jpeg->bytes = (const uint8_t *)memory + offsets[0];
        jpeg->size = offsets[1] - offsets[0];
    }
}

bool rc_jpeg_cache_can_load(rc_jpeg_cache *self) {
    if (self->shard_count == 0)
        return false;
    uint64_t version = rc_cache_version(self->engine->host.cache);
    if (self->next_shard == self->shard_count && version != self->pass_version) {
        self->next_shard = 0;
        self->pass_version = version;
    }
    while (self->next_shard < self->shard_count && (self->shards[self->next_shard].unreadable ||
                                                    memory_of(&self->shards[self->next_shard])))
        self->next_shard++;
    return self->next_shard < self->shard_count;
}

/* Lists the shard's runs, and returns its key. `work->runs` has room for one a row. */
static rc_segment_key list_runs(const rc_jpeg_cache *self, const jpeg_shard *shard, loading *work) {
    const int64_t *starts = self->streams[shard->stream].starts;
    rc_identity key = {0};
    for (int32_t e = shard->first_episode; starts[e] < shard->end; e++) {
        int64_t first = starts[e] > shard->first ? starts[e] : shard->first;
        int64_t end = starts[e + 1] < shard->end ? starts[e + 1] : shard->end;
        const rc_stream *stream = &self->index->episodes[e].streams[shard->stream];
        rc_rows rows = {NULL, (int32_t)(first - starts[e]), (int32_t)(end - first)};
        rc_stream_identity(stream, &key);
        rc_identity_add(&key, (int32_t[]){rows.first, rows.count}, 2 * sizeof(int32_t));
        for (int32_t done = 0; done < rows.count; done += ROWS_PER_READ)
            work->runs[work->run_count++] =
                (run){.stream = stream, .rows = rc_rows_part(rows, done, ROWS_PER_READ)};
    }
    return (rc_segment_key){key.low, key.high};
}

static bool read_run(void *context, int64_t index, rc_error *error) {
    const loading *work = context;
    run *own = &work->runs[index];
    return rc_stream_read_packets(work->store, own->stream, own->rows, &own->jpegs, error);
}

static bool read_shard(const rc_jpeg_cache *self, jpeg_shard *shard, loading *work) {
    rc_error error;
    shard->unreadable =
        !rc_pool_try(self->engine->pool, work->run_count, read_run, work, NULL, &error);
    if (shard->unreadable) {
        rc_log("left some JPEGs out of the cache: %s", error.message);
        return false;
    }
    work->bytes = work->header_bytes;
    for (const run *each = work->runs; each < work->runs + work->run_count; each++)
        work->bytes += each->jpegs.offsets[each->rows.count];
    return true;
}

static void write_shard(const loading *work, char *memory) {
    size_t *offsets = (size_t *)memory, at = work->header_bytes;
    for (const run *each = work->runs; each < work->runs + work->run_count; each++) {
        for (int32_t i = 0; i < each->rows.count; i++)
            *offsets++ = at + each->jpegs.offsets[i];
        memcpy(memory + at, each->jpegs.bytes, each->jpegs.offsets[each->rows.count]);
        at += each->jpegs.offsets[each->rows.count];
    }
    *offsets = at;
}

/* Returns false if there is no room for the shard, or somebody else is loading it. */
static bool load_shard(const rc_jpeg_cache *self, jpeg_shard *shard, loading *work) {
    rc_cache *cache = self->engine->host.cache;
    rc_segment_key key = list_runs(self, shard, work);
    size_t rank = self->streams[shard->stream].usual_bytes;
    if (!shard->segment && !(shard->segment = rc_cache_hold(cache, key, 0, rank))) {
        if (!read_shard(self, shard, work))
            return true;
        shard->segment = rc_cache_hold(cache, key, work->bytes, rank);
    }
    char *memory = shard->segment ? rc_cache_begin_load(cache, shard->segment) : NULL;
    if (!memory)
        return memory_of(shard);
    bool filled = (work->bytes || read_shard(self, shard, work)) &&
                  work->bytes <= rc_segment_bytes(shard->segment);
    if (filled)
        write_shard(work, memory);
    rc_cache_end_load(cache, shard->segment, filled);
    return true;
}

void rc_jpeg_cache_load(rc_jpeg_cache *self) {
    if (!rc_jpeg_cache_can_load(self))
        return;
    jpeg_shard *shard = &self->shards[self->next_shard++];
    size_t rows = (size_t)(shard->end - shard->first);
    loading work = {.store = self->engine->store,
                    .runs = malloc(rows * sizeof(run)),
                    .header_bytes = (rows + 1) * sizeof(size_t)};
    if (!work.runs || !load_shard(self, shard, &work))
        self->next_shard = self->shard_count;
    for (int32_t i = 0; i < work.run_count; i++)
        rc_blobs_free(&work.runs[i].jpegs);
    free(work.runs);
}
