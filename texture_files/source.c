#include "source.h"

#include "color.h"

/* A smaller file is read whole: that takes fewer system calls, and lets the host write the image.
 */
#define LEAST_SIZE_TO_LEAVE STOW_KIB(64)

stow_result stw_source_open(stw_texture_load *load, uint64_t max_size)
{
    stw_texture_source *source = load->source;
    stw_file_error error;
    stw_open_file file;
    source->host = load->desc.host;
    if (!stw_file_open(load->desc.path, max_size, &file, &error))
        return stw_file_fail(&source->host, &error);
    source->file = file;
    if (!stw_file_read_at(&source->file, 0, source->head, (size_t)stw_min(file.size, STW_HEAD_SIZE),
                          &error))
        return stw_file_fail(&source->host, &error);
    load->bytes = source->head;
    load->size = file.size;
    return file.size < LEAST_SIZE_TO_LEAVE ? stw_read_past_head(load) : STOW_OK;
}

void stw_source_close(stw_texture_source *source)
{
    if (source->file.path)
        stw_file_close(&source->file);
    stw_file_release(&source->host, &source->all);
}

bool stw_has_only_head(const stw_texture_load *load)
{
    return load->source && load->bytes == load->source->head;
}

/* The head is not read again, so what has been checked in it stays true if the file changes. */
stow_result stw_read_past_head(stw_texture_load *load)
{
    if (!stw_has_only_head(load))
        return STOW_OK;
    stw_texture_source *source = load->source;
    uint8_t *bytes = stw_alloc(&source->host, load->size + 1);
    if (!bytes)
        return stw_texture_out_of_memory(load);
    source->all = (stw_file_contents){bytes, load->size};
    const size_t head = (size_t)stw_min(load->size, STW_HEAD_SIZE);
    memcpy(bytes, source->head, head);
    load->bytes = bytes;
    stw_file_error error;
    if (!stw_file_read_at(&source->file, head, bytes + head, load->size - head, &error))
        return stw_file_fail(&source->host, &error);
    return STOW_OK;
}

bool stw_may_leave_texels(const stw_texture_load *load)
{
    return stw_has_only_head(load) && !stw_may_recolor_texels(load->file);
}

stow_result stw_source_read(void *user, uint64_t offset, void *bytes, size_t size)
{
    stw_texture_source *source = user;
    const stw_mip_runs *mip = &source->mips[source->first_mip];
    for (uint8_t *to = bytes; size;) {
        for (; offset >= mip->size * mip->count; mip++)
            offset -= mip->size * mip->count;
        const uint64_t within = offset % mip->size;
        const size_t part = (size_t)stw_min(size, mip->size - within);
        stw_file_error error;
        if (!stw_file_read_at(&source->file,
                              mip->offset + offset / mip->size * mip->stride + within, to, part,
                              &error))
            return stw_file_fail(&source->host, &error);
        offset += part;
        to += part;
        size -= part;
    }
    return STOW_OK;
}
