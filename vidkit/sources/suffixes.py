"""The endings by which files are recognised, in lower case."""

LIST_SUFFIXES = (".txt", ".list", ".lst", ".csv", ".tsv")
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".avi", ".divx", ".mkv", ".webm", ".wmv", ".asf",
    ".flv", ".f4v", ".ogv", ".gif", ".mpg", ".mpeg", ".m1v", ".m2v", ".vob", ".ts", ".mts", ".m2ts",
    ".mxf", ".dv", ".dav", ".rm", ".rmvb", ".y4m", ".ivf", ".nut", ".mjpeg", ".mjpg", ".h264",
    ".264", ".h265", ".265", ".hevc",
)  # fmt: skip
