import pytest

from lampwright.tasks.sandbox import Sandbox


@pytest.fixture(scope="session")
def run():
    """Runs code in the real sandbox, as `learn_skill` expects."""
    sandbox = Sandbox()
    if not sandbox.available:
        pytest.skip("programs cannot be confined on this machine")

    def output_of(code):
        execution = sandbox.run(code)
        return execution.output if execution.status == "ok" else None

    return output_of
