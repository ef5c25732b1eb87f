"""The fields that we use of TFLite's schema.fbs. A FlatBuffer knows a field by its slot: its place in its table."""


class Model:
    VERSION = 0
    OPERATOR_CODES = 1
    SUBGRAPHS = 2
    DESCRIPTION = 3
    BUFFERS = 4
    METADATA = 6
    SIGNATURES = 7


class Buffer:
    DATA = 0
    OFFSET = 1
    SIZE = 2


class Metadata:
    NAME = 0
    BUFFER = 1


class OperatorCode:
    BYTE_CODE = 0
    CUSTOM_CODE = 1
    VERSION = 2
    CODE = 3


class Subgraph:
    TENSORS = 0
    INPUTS = 1
    OUTPUTS = 2
    OPERATORS = 3
    NAME = 4
    DEBUG_METADATA = 5


class Tensor:
    SHAPE = 0
    TYPE = 1
    BUFFER = 2
    NAME = 3
    QUANTISATION = 4
    IS_VARIABLE = 5
    SHAPE_SIGNATURE = 7
    EXTERNAL_BUFFER = 10


class Quantisation:
    SCALES = 2
    ZERO_POINTS = 3
    AXIS = 6


class Operator:
    CODE_INDEX = 0
    INPUTS = 1
    OUTPUTS = 2
    OPTIONS_TYPE = 3
    OPTIONS = 4
    CUSTOM_OPTIONS = 5
    LARGE_OPTIONS_OFFSET = 9
    LARGE_OPTIONS_SIZE = 10
    OPTIONS_2 = 12
    DEBUG_METADATA = 13


class Signature:
    INPUTS = 0
    OUTPUTS = 1
    KEY = 2
    SUBGRAPH = 4


class TensorMap:
    NAME = 0
    TENSOR = 1


class Options:
    """Of operators' option tables. Each comment names the tables that have the field in that slot."""

    AXIS = 0  # Gather and Concatenation; ReverseSequence's sequence axis
    BETA = 0  # Softmax
    KEEP_DIMS = 0  # Reducer
    NUM_SPLITS = 0  # Split
    TRANSPOSE_A, TRANSPOSE_B = 0, 1  # BatchMatMul
    DENSE_ACTIVATION, DENSE_KEEP_DIMS = 0, 2  # FullyConnected
    FIRST_SUBGRAPH, SECOND_SUBGRAPH = 0, 1  # If's then and else; While's condition and body
    DECOMPOSITION_SUBGRAPH = 1  # StableHLOComposite
