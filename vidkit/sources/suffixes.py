"""The endings by which files are recognised, in lower case."""

TEXT_SUFFIXES = (".txt", ".list", ".lst", ".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
#: A workbook is refused as a list, which says more than failing as a video.
LIST_SUFFIXES = (*TEXT_SUFFIXES, *JSON_SUFFIXES, ".parquet", ".xlsx", ".xls", ".ods")
ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
#: A file of a pack.
PART_SUFFIX = ".packed.mp4"
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".avi", ".divx", ".mkv", ".webm", ".wmv", ".asf",
    ".flv", ".f4v", ".ogv", ".gif", ".mpg", ".mpeg", ".m1v", ".m2v", ".vob", ".ts", ".mts", ".m2ts",
    ".mxf", ".dv", ".dav", ".rm", ".rmvb", ".y4m", ".ivf", ".nut", ".mjpeg", ".mjpg", ".h264",
    ".264", ".h265", ".265", ".hevc", ".mod", ".tod", ".m2t", ".vro", ".mpe", ".mpv", ".m2p",
    ".trp", ".wtv", ".dvr-ms", ".3gpp", ".ogm", ".xvid", ".amv", ".dif", ".mj2", ".h263", ".avc",
    ".obu", ".mp2v", ".insv", ".apng",
)  # fmt: skip
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm",
)  # fmt: skip
#: A URL with one of these endings is taken for a file, which saves asking the server.
FILE_SUFFIXES = (*VIDEO_SUFFIXES, *LIST_SUFFIXES, *ARCHIVE_SUFFIXES)
