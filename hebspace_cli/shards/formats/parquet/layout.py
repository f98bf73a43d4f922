"""The fields of Parquet's structs that are read or changed here, as parquet.thrift numbers them."""

from hebspace_cli.shards.formats.parquet.thrift import BINARY, BOOL, I32, I64, LIST, STRUCT, key

MAGIC, ENCRYPTED_MAGIC = b"PAR1", b"PARE"
BYTE_ARRAY = 6  # a physical type
REQUIRED, OPTIONAL, REPEATED = range(3)
DATA_PAGE, INDEX_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = range(4)
PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY = 0, 2, 3, 8  # encodings
UNCOMPRESSED, HADOOP_LZ4, LZ4_RAW = 0, 5, 7
CODECS = {1: "snappy", 2: "gzip", 4: "brotli", HADOOP_LZ4: "lz4_raw", 6: "zstd", LZ4_RAW: "lz4_raw"}


class File:
    VERSION = key(1, I32)
    SCHEMA = key(2, LIST, STRUCT)
    ROWS = key(3, I64)
    GROUPS = key(4, LIST, STRUCT)
    METADATA = key(5, LIST, STRUCT)
    ENCRYPTION = key(8, STRUCT)
    # The place of a writer's own additions, which readers take for either number.
    EXTENSIONS = key(32767, BINARY), key(-16384, BINARY)


class Pair:
    KEY = key(1, BINARY)
    VALUE = key(2, BINARY)


class Node:
    """An element of the schema. It is annotated in an old way, a new way, or both."""

    TYPE = key(1, I32)
    REPETITION = key(3, I32)
    NAME = key(4, BINARY)
    CHILDREN = key(5, I32)
    OLD_ANNOTATION = key(6, I32)
    ANNOTATION = key(10, STRUCT)
    OLD_NAMES = ("text", "map", "map", "list", "text")  # the last is ENUM
    NAMES = ((1, "text"), (2, "map"), (3, "list"), (4, "text"), (11, "null"))


class Group:
    CHUNKS = key(1, LIST, STRUCT)
    RAW_SIZE = key(2, I64)
    ROWS = key(3, I64)
    SORTING = key(4, LIST, STRUCT)
    OFFSET = key(5, I64)
    SIZE = key(6, I64)
    SORTED_COLUMN = key(1, I32)  # within SORTING


class Chunk:
    OFFSET = key(2, I64)
    DETAILS = key(3, STRUCT)
    OFFSET_INDEX = key(4, I64)
    OFFSET_INDEX_SIZE = key(5, I32)
    COLUMN_INDEX = key(6, I64)
    COLUMN_INDEX_SIZE = key(7, I32)


class Details:
    """ColumnMetaData."""

    TYPE = key(1, I32)
    ENCODINGS = key(2, LIST, I32)
    PATH = key(3, LIST, BINARY)
    CODEC = key(4, I32)
    VALUES = key(5, I64)
    RAW_SIZE = key(6, I64)
    SIZE = key(7, I64)
    METADATA = key(8, LIST, STRUCT)
    DATA_OFFSET = key(9, I64)
    INDEX_OFFSET = key(10, I64)
    DICTIONARY_OFFSET = key(11, I64)
    STATISTICS = key(12, STRUCT)
    PAGE_COUNTS = key(13, LIST, STRUCT)
    BLOOM_FILTER = key(14, I64)
    BLOOM_FILTER_SIZE = key(15, I32)
    BLOOM_FILTER_BITS = key(1, I32)  # in the filter's own header: the bytes that follow it


class PageCount:
    TYPE = key(1, I32)
    ENCODING = key(2, I32)
    COUNT = key(3, I32)


class Statistics:
    NULLS = key(3, I64)
    MAX = key(5, BINARY)
    MIN = key(6, BINARY)
    MAX_IS_EXACT = key(7, BOOL)
    MIN_IS_EXACT = key(8, BOOL)


class Location:
    """Where a page lies. An offset index is a struct with a list of `ALL` of them."""

    ALL = key(1, LIST, STRUCT)
    OFFSET = key(1, I64)
    SIZE = key(2, I32)
    FIRST_ROW = key(3, I64)


class Header:
    TYPE = key(1, I32)
    RAW_SIZE = key(2, I32)
    SIZE = key(3, I32)
    CHECKSUM = key(4, I32)
    DATA = key(5, STRUCT)
    DICTIONARY = key(7, STRUCT)
    DATA_V2 = key(8, STRUCT)


class Data:
    """The header of a data page. A dictionary page's has the first two."""

    VALUES = key(1, I32)
    ENCODING = key(2, I32)
    DEFINITION_ENCODING = key(3, I32)
    REPETITION_ENCODING = key(4, I32)


class DataV2:
    VALUES = key(1, I32)
    ENCODING = key(4, I32)
    DEFINITIONS_SIZE = key(5, I32)
    REPETITIONS_SIZE = key(6, I32)
    IS_COMPRESSED = key(7, BOOL)
