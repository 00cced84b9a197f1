/* A file on disk of which only the head has been read. Where a DDS or KTX2 file stores its texels
 * just as an upload packs them, they stay there until they are read into staging. */
#ifndef STW_TEXTURE_FILES_SOURCE_H
#define STW_TEXTURE_FILES_SOURCE_H

#include "base/file.h"
#include "load.h"

enum {
    /* Holds any DDS header, and any KTX2 header with its level index. */
    STW_HEAD_SIZE = 4096,
    STW_MOST_FILE_MIPS = 32
};

/* Where a mip lies in the file: in `count` runs of `size` bytes, whose starts are `stride` apart.
 */
typedef struct stw_mip_runs {
    uint64_t offset;
    uint64_t size;
    uint64_t stride;
    uint32_t count;
} stw_mip_runs;

typedef struct stw_texture_source {
    stow_host host;
    stw_open_file file;
    uint8_t head[STW_HEAD_SIZE];
    /* The whole file, once a reader has asked for it. */
    stw_file_contents all;
    /* A reader that leaves the texels in the file says where they are, and gives no `data`. */
    stw_mip_runs mips[STW_MOST_FILE_MIPS];
    /* Offsets of reads count from this mip. */
    uint32_t first_mip;
} stw_texture_source;

/* As stow_texture_file_load. `source` is NULL, or zeroed for a caller that can do without `data`,
 * who closes it whatever the result. */
stow_result stw_texture_file_load(uint32_t header_version, const stow_texture_file_desc *desc,
                                  stw_texture_source *source, stow_texture_file **file);

/* Points the load's `bytes` to the file's head, with the `size` of the whole file. */
stow_result stw_source_open(stw_texture_load *load, uint64_t max_size);
void stw_source_close(stw_texture_source *source);

/* True if only the file's head is in `bytes`. */
bool stw_has_only_head(const stw_texture_load *load);
/* Ensures that all of the file is in `bytes`, which may move. */
stow_result stw_read_past_head(stw_texture_load *load);
/* True if the texels, if they are stored as they are uploaded, can be left in the file. */
bool stw_may_leave_texels(const stw_texture_load *load);

/* A stow_texture_desc::read, whose user is the source. */
stow_result stw_source_read(void *user, uint64_t offset, void *bytes, size_t size);

#endif
