"""The files that release 554e7ca wrote, and the task and commands that it wrote them with."""

import gzip
from pathlib import Path

from released import scripted as s
from released import stored
from released.seeded import write_problems

STORED = Path(__file__).parent / "stored"

ROUTING = {"instructions": "Route each message to a team.", "labels": ["refund", "delivery"]}
TAUGHT_TICKETS, NEW_TICKETS = s.TICKETS[:12], s.TICKETS[12:]
PINNED = "Answer in the unit that the question asks for."
COMMENT = "A rent is paid again every month."
UNJUDGED = "unjudged.jsonl"
"""The results of `TRAIN`, and of `ODD_TICKET` under `ROUTING`. Neither has had feedback."""

STREAM = [s.COINS, s.SIGNS, s.RIVER, s.DISPUTED, s.BOXES[0], s.REFUSED, s.MORE_SIGNS, s.BOXES[1], s.COINS]
UNFINISHED = (
    f"run stream.jsonl {stored.SERVED} --batch-size 3 --learn-from-key "
    "--memory unfinished.db --out unfinished.jsonl"
)
"""It was killed as it wrote its fifth result, after its second wave had been committed to the memory."""


def unpack(folder, url):
    """Puts the stored files in the folder, as if they had been made there."""
    for source in STORED.iterdir():
        target = folder / source.name.removesuffix(".gz")
        data = source.read_bytes()
        target.write_bytes(gzip.decompress(data) if source.suffix == ".gz" else data)
        stored.relocate(target, {stored.FOLDER: str(folder.resolve()), stored.URL: url})
    write_problems(folder / "stream.jsonl", STREAM)
