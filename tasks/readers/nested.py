"""Records that keep a problem's parts inside one field are opened out into ordinary columns."""

from typing import Any

from lampwright.tasks.readers import names
from lampwright.tasks.readers.cells import as_text
from lampwright.tasks.readers.rows import Reading, Row, column_key

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
_PARTS = ("stem", "text", "question")


def opened_out(row: Row, reading: Reading) -> Row:
    """A column that the record already has is never replaced."""
    nested = [(name, value) for name, value in row.fields.items() if isinstance(value, list | dict)]
    if not nested:
        return row
    fields = dict(row.fields)
    for name, value in nested:
        if is_chat(value):
            found = _chat(name, value, reading)
        elif isinstance(value, dict):
            found = _object(name, value, reading, fields)
        else:
            continue
        present = set(map(column_key, fields)) - {column_key(name)}
        fields |= {column: part for column, part in found.items() if column_key(column) not in present}
    return row._replace(fields=fields)


def is_chat(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_message, value))


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and ("role" in value or value.keys() >= {"from", "value"})


def _chat(name: str, messages: Any, reading: Reading) -> dict[str, object]:
    """The last user message is the question, and an assistant's message after it is the answer."""
    turns = [(_role(message), _content(message)) for message in messages]
    asked = [index for index, (role, _) in enumerate(turns) if role == "user"]
    if not asked:  # A reply is a lone assistant's message, and some sets ask in the system message.
        return {name: "\n\n".join(text for _, text in turns)}
    last = asked[-1]
    answers = [text for role, text in turns[last:] if role == "assistant"]
    if answers and names.columns_named([name], *names.REPLIES):
        return {name: answers[-1]}
    found: dict[str, object] = {name: turns[last][1]}
    if not names.columns_named([name], *names.QUESTIONS) and not reading.is_key(name):
        return found
    if len(asked) > 1:
        reading.note("Some chats have several user messages. Only the last of each is the problem.")
    if system := "\n\n".join(text for role, text in turns if role == "system"):
        found["system"] = system
    if answers:
        found[names.ASSISTANT] = answers[-1]
    return found


def _role(message: dict[str, object]) -> str:
    role = as_text(message.get("role") or message.get("from")).lower()
    return _ROLES.get(role, role)


def _content(message: dict[str, object]) -> str:
    content = message.get("content", message.get("value"))
    parts = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, (as_text(p.get("text") if isinstance(p, dict) else p) for p in parts)))


def _object(
    name: str, value: dict[str, Any], reading: Reading, fields: dict[str, object]
) -> dict[str, object]:
    if reading.is_key(name) and (stem := names.columns_named(value, *_PARTS)):
        # A question with its options inside it, as in ARC and CommonsenseQA.
        return {part: inner for part, inner in value.items() if part != stem[0]} | {name: value[stem[0]]}
    if column_key(name) == "answers" and isinstance(value.get("text"), list):  # SQuAD's layout
        return {name: list(dict.fromkeys(map(as_text, value["text"])))}
    if not any(map(names.is_answer, fields)):
        # Reinforcement-learning sets keep the key one level down, as in `reward_model.ground_truth`.
        return {part: value[part] for part in names.columns_named(value, *names.PLAIN_ANSWERS)}
    return {}
