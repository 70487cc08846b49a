#include "daemon/engine/buffer.h"

static bool allocate(rc_tier tier, rc_buffer_kind kind, rc_shared_memory *memory, rc_error *error) {
    rc_backend *backend = tier.backend;
    if (kind == RC_BUFFER_SHARED)
        return backend->ops->alloc_shared(backend, memory->bytes, memory, error);
    /* CUDA would put others' memory in the rest of a page, and keep the whole for their sake. */
    size_t bytes = backend->is_gpu ? rc_cache_footprint(tier.cache, memory->bytes) : memory->bytes;
    return kind == RC_BUFFER_COUNTED || backend->ops->alloc(backend, bytes, &memory->base, error);
}

bool rc_buffer_open(rc_buffer *buffer, rc_tier tier, rc_buffer_kind kind, size_t bytes,
                    rc_error *error) {
    *buffer = (rc_buffer){0};
    if (!rc_cache_reserve(tier.cache, bytes, error))
        return false;
    rc_shared_memory memory = {.bytes = bytes, .fd = -1};
    /* A trainer's allocator may have taken all that the cache has left of the GPU. */
    if (!allocate(tier, kind, &memory, error) &&
        !(tier.backend->is_gpu && error->status == RC_ERROR_RESOURCE &&
          rc_cache_shed(tier.cache, bytes) && allocate(tier, kind, &memory, error))) {
        rc_cache_unreserve(tier.cache, bytes);
        return false;
    }
    *buffer = (rc_buffer){.memory = memory, .tier = tier, .kind = kind};
    return true;
}

bool rc_buffer_open_pinned(rc_buffer *buffer, rc_tier host, rc_buffer_kind kind, rc_backend *gpu,
                           size_t bytes, rc_error *error) {
    if (!rc_buffer_open(buffer, host, kind, rc_cache_footprint(host.cache, bytes), error))
        return false;
    if (!gpu->ops->pin(gpu, buffer->memory.base, buffer->memory.bytes, error)) {
        rc_buffer_close(buffer);
        return false;
    }
    buffer->pinned_by = gpu;
    return true;
}

void rc_buffer_close(rc_buffer *buffer) {
    rc_backend *backend = buffer->tier.backend;
    if (!backend)
        return;
    size_t bytes = buffer->memory.bytes;
    if (buffer->pinned_by)
        buffer->pinned_by->ops->unpin(buffer->pinned_by, buffer->memory.base);
    if (buffer->kind == RC_BUFFER_PRIVATE)
        backend->ops->free(backend, buffer->memory.base);
    else if (buffer->kind == RC_BUFFER_SHARED)
        backend->ops->free_shared(backend, &buffer->memory);
    rc_cache_unreserve(buffer->tier.cache, bytes);
    *buffer = (rc_buffer){0};
}
