// zlib packs and unpacks blocks, with a stream for each, and keeps a compressed log.
// needs: zlib.h
// link: -lz
// run => passes clear entries=5
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { BLOCK = 32768 };

static unsigned char *pack(unsigned char *block, uLong *size) {
    z_stream stream = {0};
    if (deflateInit(&stream, Z_DEFAULT_COMPRESSION) != Z_OK) abort();
    stream.avail_out = deflateBound(&stream, BLOCK);
    unsigned char *packed = stream.next_out = malloc(stream.avail_out);
    stream.next_in = block;
    stream.avail_in = BLOCK;
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END) abort();
    *size = stream.total_out;
    deflateEnd(&stream);
    return packed;
}

int main(void) {
    static unsigned char block[BLOCK], again[BLOCK];
    gzFile log = gzopen("sizes.gz", "wb");
    for (int round = 0; round < 300; round++) {
        for (int i = 0; i < BLOCK; i++) block[i] = 'a' + rand() % 16;
        uLong size, room = BLOCK;
        unsigned char *packed = pack(block, &size);
        if (uncompress(again, &room, packed, size) != Z_OK || memcmp(block, again, BLOCK) != 0) abort();
        gzprintf(log, "%lu\n", size);
        free(packed);
    }
    return gzclose(log) != Z_OK;
}
