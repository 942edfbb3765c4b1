"""32 clients at once solve puzzles and send their verdicts to one host.

lampwright serve --model countdown-tiny
python examples/many_clients.py http://127.0.0.1:8642/v1
"""

import asyncio
import json
import os
import sys

from openai import AsyncOpenAI


async def solve_and_judge(number: int) -> dict:
    a, b, c = 2 + number % 8, 10 + number // 8, 1
    messages = [{"role": "user", "content": f"Make {a + b + c} from {a} {b} {c}"}]
    async with AsyncOpenAI(
        base_url=sys.argv[1], api_key=os.environ.get("LAMPWRIGHT_TOKEN", "none")
    ) as client:
        completion = await client.chat.completions.create(model="countdown-tiny", messages=messages)
        verdict = {"right": bool(completion.lampwright["correct"]), "comment": f"Client {number} saw this."}
        return await client.post("/feedback", body={"id": completion.id, **verdict}, cast_to=object)


async def main() -> None:
    for feedback in await asyncio.gather(*map(solve_and_judge, range(32))):
        print(json.dumps(feedback))


asyncio.run(main())
