"""Writes the sample contracts in the form of each task: segments.jsonl, pair.jsonl and choice.jsonl.

python examples/tasks.py FOLDER
"""

import json
import sys
from pathlib import Path

ENDINGS = {
    "renews-automatically": "The agreement renews automatically.",
    "fixed-term": "The agreement expires at the end of a fixed term.",
    "until-notice": "The agreement continues until a party gives notice.",
}


def segments(contract, clauses):
    """Which clause says how long the agreement lasts?"""
    return {"text": clauses, "label": ["term" if ". Term. " in clause else "other" for clause in clauses]}


def pair(contract, clauses):
    """Is this statement true of the agreement? For half of the contracts, one is picked that is."""
    wrong, number = [label for label in ENDINGS if label != contract["label"]], int(contract["id"][-3:])
    said = contract["label"] if number % 2 else wrong[number // 2 % 2]
    return {"text": clauses, "hypothesis": ENDINGS[said], "label": said == contract["label"]}


def choice(contract, clauses):
    """Which of the three statements is true?"""
    asked = {"question": "How does the agreement end?", "options": [*ENDINGS.values()]}
    return {"text": clauses, **asked, "label": [*ENDINGS].index(contract["label"])}


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
contracts = [*map(json.loads, (Path(__file__).parent / "contracts/train.jsonl").read_text("utf-8").splitlines())]
for task in segments, pair, choice:
    rows = ({"id": contract["id"], **task(contract, contract["text"].split("\n\n"))} for contract in contracts)
    (folder / f"{task.__name__}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
