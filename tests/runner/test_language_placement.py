from harness.model.language_model import ReplyGraph
from harness.runner.language_placement import MOST_LOG_BYTES, placement_from_log

GRAPHS = [
    ReplyGraph("decode", 0, "decode", 10),
    ReplyGraph("prefill_8", 1, "p8", 8),
    ReplyGraph("prefill_32", 2, "p32", 8),
]


def line(taken, nodes, subgraph, name, delegate="LITERT_CL"):
    return (
        f"VERBOSE: Replacing {taken} out of {nodes} node(s) with delegate ({delegate}) node, yielding 1 partitions "
        f"for subgraph {subgraph} ({name}).\r\n"
    )


def test_a_graph_that_the_delegate_passed_over_counts_and_speaks_for_prefill():
    log = line(10, 10, 0, "decode") + line(8, 8, 1, "p8") + line(6, 8, 2, "p32", "TfLiteXNNPackDelegate")
    placement = placement_from_log(GRAPHS, "gpu", log)
    assert (placement.counts, placement.is_partial) == ("10 of 10 decode and 0 of 8 prefill", True)


def test_another_model_of_the_file_is_not_taken_for_the_decoder():
    log = line(3, 3, 0, "embedder") + line(9, 10, 0, "decode", "TfLiteXNNPackDelegate")
    assert placement_from_log(GRAPHS, "gpu", log).delegated == 0


def test_a_log_that_shows_too_little_gives_no_placement():
    for log in ("", line(10, 10, 0, "decode", "Unheard"), " " * MOST_LOG_BYTES + line(10, 10, 0, "decode")):
        assert placement_from_log(GRAPHS, "gpu", log) is None
