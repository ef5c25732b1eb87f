"""Everything, for a terminal. It ends in the decision, because that is what stays on the screen."""

from harness.report.answer.answers import all_answers
from harness.report.answer.gate_lines import gate_line, other_gate_sentences, sides_answer
from harness.report.assembly import shown_in_full
from harness.report.blocks import Lines
from harness.report.contents import Report
from harness.report.decision.deciding import decide
from harness.report.decision.opening import opening_blocks, openings, quoted_gates
from harness.report.formats.layout import PLAIN, Screen, terminal_blocks
from harness.report.outline import text_blocks
from harness.report.topics.history import gates_in_full, history_headline, in_full_note, run_by_run
from harness.report.topics.overview import overview_blocks, run_notes
from harness.report.topics.sides import side_blocks


def render_table(whole: Report, screen: Screen = PLAIN) -> str:
    report = shown_in_full(whole)
    answers = all_answers(report)
    # The worst comes last.
    told = [] if whole.trends else openings(report, decide(report), in_full=True)[::-1]
    blocks = [
        *text_blocks(report),
        Lines(run_notes(whole), "alert"),
        *overview_blocks(report),
        Lines([answer.text for answer in answers] if len(answers) > 1 or whole.trends else []),
        Lines(other_gate_sentences(gates_in_full(whole), quoted_gates(told), whole)),
        gate_line(whole, quoted_gates(told), with_example=False),
        *opening_blocks(told),
    ]
    if whole.trends:
        blocks += [
            Lines(in_full_note(whole)),
            *run_by_run(whole),
            Lines([history_headline(whole, brief=False)], "answer"),
        ]
    return terminal_blocks(blocks, screen)


def render_sides(report: Report, screen: Screen = PLAIN) -> str:
    return terminal_blocks([*side_blocks(report), sides_answer(report)], screen)
