from harness.runs.records import Card
from harness.runs.store import Run


def show_soak(run: Run, card: Card) -> None: ...
