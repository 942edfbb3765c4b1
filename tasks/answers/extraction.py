"""The final answer of a reply, for each kind of problem. The answer key plays no part in finding it."""

import re

from lampwright.tasks.answers.choices import Options, chosen_letter, options_in
from lampwright.tasks.answers.compare import MAX_ANSWER_CHARACTERS
from lampwright.tasks.answers.marked import marked_answer, without_drafts
from lampwright.tasks.answers.notation import plain, undressed
from lampwright.tasks.answers.prose import closing_sentences, name_in, value_in
from lampwright.tasks.answers.quantities import read_quantity
from lampwright.tasks.arithmetic import TooLargeError

_BARE_ARITHMETIC = re.compile(r"[\d\s+\-*/()\[\]=;,.^]+")
_ARITHMETIC = re.compile(r"[-(\[]*\d[\d +\-*/()\[\]=;,.^]*")
_HAS_OPERATOR = re.compile(r"[\d)\]] ?[-+*/] ?[-\d(\[]")
_UNWRITTEN_TIMES = re.compile(r"(?<=[\d)]) ?[xX] ?(?=[\d(])|(?<=[\d)])(?=\()|(?<=\))(?=\d)")


def options_of(question: str) -> Options:
    return options_in(question, lower_case=True)


def extract_value(question: str, reply: str, finished: bool) -> str | None:
    reply = without_drafts(reply)
    if marked := marked_answer(reply, finished=finished):
        if not marked.in_prose or len(marked.text) > MAX_ANSWER_CHARACTERS:
            return marked.text
        whole = undressed(marked.text)
        if len(whole.split()) <= 2 or _is_quantity(whole):
            return whole
        is_sentence = re.match(r"\W*[A-Za-z]+ [A-Za-z]+", whole) is not None
        return value_in(marked.text, question, leading=not is_sentence) or whole
    sentences = closing_sentences(reply) if finished else []
    for sentence in sentences:
        if _is_quantity(sentence):
            return undressed(sentence)
        if value := value_in(sentence, question):
            return value
        if re.search(r"\d|\b(?:not|no|cannot|wrong|incorrect)\b|n't", sentence, re.IGNORECASE):
            break
    if not sentences:
        return None
    # A reply of a word or two is itself the answer.
    return name_in(sentences[0]) or (undressed(reply) if len(reply.split()) <= 3 else None)


def _is_quantity(text: str) -> bool:
    try:
        return read_quantity(plain(text)) is not None
    except TooLargeError:
        return True


def extract_choice(question: str, reply: str, finished: bool) -> str | None:
    reply = without_drafts(reply)
    options = options_of(question)
    marked = marked_answer(reply, finished=finished)
    sentences = closing_sentences(reply) if finished else []
    for text in [marked.text] if marked else sentences:
        if letter := chosen_letter(text, options):
            return f"({letter})"
    # Asked to end with the letter, a model may begin with it instead.
    opening = re.match(r"\s*(\([A-Z]\)|[A-Z][.)])[^\n]*", reply)
    if not marked and finished and opening and not options_in(reply):
        return f"({letter})" if (letter := chosen_letter(opening[0], options)) else None
    value = extract_value(question, reply, finished)
    letter = chosen_letter(value, options) if value else None
    return f"({letter})" if letter else value


def extract_arithmetic(reply: str, finished: bool) -> str | None:
    """An expression, an equation, or several of them on lines or between semicolons."""
    reply = without_drafts(reply)
    marked = marked_answer(reply, finished=finished)
    if marked and (found := _arithmetic_in(marked.text)):
        return found
    if marked and not plain(marked.text).lstrip("-").isdigit():
        return marked.text
    if marked:
        # In `(10 - 4) * 4 = \boxed{24}`, the box holds only the value, and the solution leads up to it.
        last_lines = reversed(reply[: marked.end].strip().splitlines()[-3:])
        return next(filter(None, map(_arithmetic_in, last_lines)), marked.text)
    if not finished:
        return None
    if len(reply) <= MAX_ANSWER_CHARACTERS and _BARE_ARITHMETIC.fullmatch(bare := _typed(reply)):
        return bare
    return next(filter(None, map(_arithmetic_in, closing_sentences(reply))), None)


def _arithmetic_in(text: str) -> str | None:
    if len(text) > MAX_ANSWER_CHARACTERS:
        return None
    text = _typed(text)
    runs = [text] if _BARE_ARITHMETIC.fullmatch(text) else _ARITHMETIC.findall(text)
    solutions = [run.rstrip(" ,.;([") for run in runs if _HAS_OPERATOR.search(run)]
    return solutions[-1] if solutions else None


def _typed(text: str) -> str:
    return _UNWRITTEN_TIMES.sub(" * ", plain(text).replace("\\\\", ";").replace("&", ""))
