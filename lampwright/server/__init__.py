"""`lampwright serve`: one loaded model, for `--host` clients and for OpenAI ones."""
