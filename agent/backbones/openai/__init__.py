"""Models behind an OpenAI-compatible server. Only `backbone` and what it uses import the slow client."""
