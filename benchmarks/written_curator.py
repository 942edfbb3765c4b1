"""A curator on loopback that gives saved replies, for measuring rules where no strong model can run.

python benchmarks/written_curator.py benchmarks/curator_replies 8123

A reply is found by its prompt's digest. For a new prompt, the server writes DIGEST.prompt into the folder,
and waits until a large model's reply to it has been saved as DIGEST.txt.
"""

import hashlib
import sys
import time
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

app = FastAPI()


@app.get("/v1/models")
def models() -> dict[str, Any]:
    return {"data": [{"id": "written", "max_model_len": 32_768}]}


@app.post("/v1/chat/completions")
def complete(body: dict[str, Any]) -> dict[str, Any]:
    prompt = body["messages"][-1]["content"]
    reply = Path(sys.argv[1], f"{hashlib.sha256(prompt.encode()).hexdigest()[:16]}.txt")
    if not reply.exists():
        reply.with_suffix(".prompt").write_text(prompt)
    while not reply.exists():
        time.sleep(0.2)
    message = {"role": "assistant", "content": reply.read_text()}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
