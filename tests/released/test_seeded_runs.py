"""Each seeded run gives what was recorded. `record_runs.py` records a change that is made on purpose."""

import pytest
from released import recordings, seeded


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    seeded.make_models(folder := tmp_path_factory.mktemp("models"))
    return folder


@pytest.mark.parametrize("name", seeded.CASES)
def test_the_run_is_as_recorded(name, models, tmp_path):
    recorded = recordings.read(seeded.RECORDINGS / f"{name}.jsonl")
    digests = recorded.pop()["requests"].split() if "requests" in recorded[-1] else []

    lines, requests = seeded.run(seeded.CASES[name], models, tmp_path)

    for request in requests:
        assert seeded.digest(request) in digests, f"No such request was recorded: {request}"
    for number, (line, expected) in enumerate(zip(lines, recorded, strict=False), 1):
        recordings.assert_matches(line, expected, f"runs/{name}.jsonl:{number} ")
    assert lines[len(recorded) :] == recorded[len(lines) :] == []
    assert sorted(map(seeded.digest, requests)) == digests


def test_every_recording_has_its_case():
    assert {path.stem for path in seeded.RECORDINGS.iterdir()} == set(seeded.CASES)
