"""The official OpenAI client gets a wrong answer, corrects it, and then asks in other words.

lampwright serve
python examples/openai_feedback.py http://127.0.0.1:8642/v1
"""

import os
import sys

from openai import OpenAI

client = OpenAI(
    base_url=sys.argv[1],
    api_key=os.environ.get("LAMPWRIGHT_TOKEN", "none"),
    default_headers={"X-Lampwright-Memory": "finance"},
)
[model] = client.models.list()


def ask(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    completion = client.chat.completions.create(model=model.id, messages=messages)
    print(f"{question} {completion.lampwright['answer']}")
    return completion.id


first = ask("Which quarter of our fiscal year is May in?")
verdict = {"id": first, "answer": "1", "comment": "Our fiscal year starts in April."}
client.post("/feedback", body=verdict, cast_to=object)
ask("We were paid in August. What is the number of that fiscal quarter?")
