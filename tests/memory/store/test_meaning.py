"""Search and duplicates with the real embedding model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.memory.records import Draft, Evidence, Kind
from lampwright.memory.store import SentenceEmbedder
from lampwright.memory.store.duplicates import signatures_of
from lampwright.tasks.errors import InputError

from .helpers import add, example, note, texts

WORDS = st.text("bcfkmp", min_size=3, max_size=5)
SAME = [
    ("Check the units before answering.", "check the units before answering"),
    ("Check the units before answering.", "Always verify your units before you answer!"),
    ("Don't round intermediate results.", "Do not round the intermediate result."),
    ("Never round intermediate results.", "- **Don’t** round intermediate results"),
    ("Use a*b = gcd*lcm.", "Use a × b = gcd × lcm"),
    ("Draw a diagram for geometry problems.", "Make sure you draw the diagram for a geometry problem."),
    (
        "Convert quantities to the same unit before comparing them in word problems.",
        "Convert the given quantities to the same unit before comparing them in word problems.",
    ),
]
DIFFERENT = [
    ("There are 60 minutes in an hour.", "There are 90 minutes in an hour."),
    ("Multiply by 2.5 to convert.", "Multiply by 25 to convert."),
    ("Multiply by .5 to convert.", "Multiply by 5 to convert."),
    ("The root is -3 in this case.", "The root is 3 in this case."),
    ("Try the first two cases by hand.", "Try the first three cases by hand."),
    ("The total is a + b for both parts.", "The total is a - b for both parts."),
    ("The gap is a - b for both parts.", "The gap is b - a for both parts."),
    ("Profit is price - cost.", "Profit is price-cost-tax."),
    ("The number of orderings is n! here.", "The number of orderings is n here."),
    ("The area grows as side**2 here.", "The area grows as side*2 here."),
    ("Use (a + b) * c for the total.", "Use a + b * c for the total."),
    ("The ring has area R^2 - r^2.", "The ring has area r^2 - R^2."),
    ("The ratio is 1:2 here.", "The ratio is 12 here."),
    (
        "Round intermediate results in long calculations.",
        "Don't round intermediate results in long calculations.",
    ),
    ("Always round intermediate results in long sums.", "Never round intermediate results in long sums."),
    (
        "Round intermediate results in long calculations.",
        "Avoid rounding intermediate results in long calculations.",
    ),
    ("Round up when counting the buses needed.", "Round down when counting the buses needed."),
    ("Start with the largest number in the list.", "Start with the smallest number in the list."),
    ("Apply the discount before the tax.", "Apply the tax before the discount."),
    ("It is safe to cancel the common factor.", "It is unsafe to cancel the common factor."),
    (
        "Count the divisors of the number by factorising.",
        "Count the odd divisors of the number by factorising.",
    ),
    ("Draw a diagram for problems.", "Draw a diagram for probability tree problems."),
    ("Note: round the result.", "Don't round the result."),
    ("Cancelling is not always safe.", "Cancelling is never safe."),
    ("By symmetry, BE = CF.", "By symmetry, AN = CF."),
    ("Give the power in mW.", "Give the power in MW."),
    ("先检查单位", "不要先检查单位"),
]


@pytest.fixture(scope="module")
def minilm():
    return SentenceEmbedder()


@pytest.fixture
def memory(open_memory, minilm):
    return open_memory(embedder=minilm)


@pytest.mark.parametrize(("first", "second"), SAME + [pair[::-1] for pair in SAME[-2:]])
def test_a_reworded_lesson_is_one_entry(memory, first, second):
    add(memory, first)
    add(memory, Draft(kind=Kind.STRATEGY, text=second, cue="another problem"))
    assert texts(memory) == [first]


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_a_look_alike_lesson_is_kept(memory, first, second):
    add(memory, first, second)
    assert texts(memory) == [first, second]


@given(st.lists(WORDS, min_size=1, max_size=12), st.lists(st.tuples(st.integers(0, 12), WORDS), max_size=2))
def test_lessons_two_words_apart_always_share_a_signature(words, insertions):
    longer = list(words)
    for place, word in insertions:
        longer.insert(place, word)
    assert set(signatures_of(note(" ".join(words)))) & set(signatures_of(note(" ".join(longer))))


def test_words_that_the_user_adds_are_kept(memory):
    assert None not in add(memory, SAME[-1][0], note(SAME[-1][1], evidence=Evidence.USER))


def test_a_duplicate_only_ever_strengthens_evidence(memory):
    add(memory, *(note("Lesson.", evidence=e) for e in (Evidence.SELF, Evidence.CHECKER, Evidence.AGREEMENT)))
    assert [entry.evidence for entry in memory.entries()] == [Evidence.CHECKER]


def test_examples_and_skills_are_duplicates_only_when_exact(memory):
    def skill(text, **data):
        return Draft(kind=Kind.SKILL, text=text, cue="shape", data=data)

    drafts = [example("2 + 2?"), example("2 + 2"), example("2 + 2?", "it is 4."), skill("x"), skill("x", n=1)]
    assert None not in add(memory, *drafts)
    assert add(memory, *drafts, skill("x", confirmed_on=["a"])) == [None] * 6


def test_search_ranks_by_meaning(memory):
    lessons = {
        "How long does a train need for 120 km?": "Speed is distance divided by time.",
        "A shirt is 20% off. What does it cost?": "A discount is a percentage of the original price.",
        "What is the chance of rolling two sixes?": "Multiply the probabilities of independent dice throws.",
        "Find the hypotenuse.": "In a right triangle, use Pythagoras' theorem.",
    }
    add(memory, *lessons.values())
    assert {question: memory.search(question, 1)[0].item.text for question in lessons} == lessons


def test_the_end_of_a_long_text_counts(minilm):
    start = "The committee met on a grey morning and talked for a long while. " * 25
    endings = [start + "Find the area of the circle. " * 20, start + "Count the prime numbers. " * 20]
    circle, primes, query = vectors = minilm.embed([*endings, "area of a circle"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert circle @ query > primes @ query + 0.1


def test_a_text_is_encoded_once_and_alike_in_any_batch(minilm, monkeypatch):
    [alone] = minilm._encode(["a question asked twice"], "")
    together = minilm.embed(["", "a question asked twice", "\ud83d longer " * 20])
    assert together[1] == pytest.approx(alone, abs=1e-5)
    monkeypatch.setattr(minilm, "_encode", None)
    assert (minilm.embed(["a question asked twice"]) == together[1]).all()


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(InputError, match=f"Cannot load the embedding model {tmp_path}"):
        SentenceEmbedder(str(tmp_path)).embed(["text"])


def static_model(folder, minilm, **options):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.models import StaticEmbedding

    static = StaticEmbedding(minilm._model.tokenizer, embedding_dim=16)
    SentenceTransformer(modules=[static], **options).save(str(folder), create_model_card=False)
    return SentenceEmbedder(str(folder))


def test_a_static_embedder_works(tmp_path, minilm):
    first, again, other = static_model(tmp_path, minilm).embed(["red fox", "fox red", "blue whale"])
    assert first @ again == pytest.approx(1, abs=1e-5)
    assert first @ other < 0.99


@pytest.mark.parametrize(
    ("name", "prompts"), [("own", {"query": "query: ", "document": "passage: "}), ("e5-small", None)]
)
def test_an_embedder_gets_its_prefixes(tmp_path, minilm, name, prompts):
    embedder = static_model(tmp_path / name, minilm, prompts=prompts)
    expected = embedder._encode(["query: fox", "passage: fox"], "")
    assert embedder.embed(["fox"], as_queries=True)[0] == pytest.approx(expected[0], abs=1e-5)
    assert embedder.embed(["fox"])[0] == pytest.approx(expected[1], abs=1e-5)
