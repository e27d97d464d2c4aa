"""The `pyav` decoder: exact frames from FFmpeg, with as little decoding as is safe.

Opening a file builds an index from the packets' headers. Reading starts the decoder at the
nearest entry point in that index, and identifies each frame by its packet, never by its time.

    container     the source's bytes, FFmpeg's demuxer, MP4 boxes and Matroska elements
    bitstream     packet flags, and the base classes for parsing headers
    h26x          the header parsers for H.264 and HEVC
    headers       the header parsers for the other codecs
    packets       a table with a row for each packet, from one pass without decoding
    mp4_tables    the same table, built faster from an MP4's sample tables
    losses        data that is missing from the container
    groups        a remote MP4's table without reading its packets, which are checked on first use
    index         which packet gives which frame, and where decoding may start
    timestamps    each frame's time
    session       a demuxer and a decoder that always know their packet number
    decoding      decoding forward from an entry point
    convert       decoded frames to upright RGB; `averaging` is its Numba kernel
    opening       puts the steps above together to index a file
    cache         indexes saved on disk
    sound         audio on the video's clock
    reader        the `vidkit.Reader`, which decides when to seek
"""
