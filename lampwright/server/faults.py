"""What a client is told when its request fails."""

import logging
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from fastapi.responses import JSONResponse, Response
from pydantic import ValidationError

from lampwright.memory.answers import UnknownResultError
from lampwright.tasks.errors import InputError, LampwrightError

_log = logging.getLogger("lampwright")
_COME_BACK_LATER = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


def explain(error: Exception) -> LampwrightError:
    """Puts the error in words that are meant for a client. Anything unexpected goes only to the log."""
    if isinstance(error, LampwrightError):
        return error
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the request"
        return InputError(f"Cannot accept {place:.200}: {fault['msg']:.200}.")
    _log.error("A request failed.", exc_info=error)
    return LampwrightError("The host failed on this request. Its log has the cause.")


def error_body(status: int, message: str) -> dict[str, Any]:
    """The body has the form of OpenAI's errors."""
    kind = "server_error" if status >= HTTPStatus.INTERNAL_SERVER_ERROR else "invalid_request_error"
    return {
        "error": {"message": message, "type": kind, "param": None, "code": HTTPStatus(status).name.lower()}
    }


def status_of(fault: LampwrightError) -> int:
    if isinstance(fault, UnknownResultError):
        return HTTPStatus.NOT_FOUND
    return HTTPStatus.BAD_REQUEST if isinstance(fault, InputError) else HTTPStatus.INTERNAL_SERVER_ERROR


async def answering(route: Callable[[], Awaitable[Response | dict[str, Any]]]) -> Response:
    """The route's response, or the refusal that its failure comes to."""
    try:
        response = await route()
    except Exception as error:
        return refusal(status_of(fault := explain(error)), str(fault))
    return response if isinstance(response, Response) else JSONResponse(response)


def refusal(status: int, message: str) -> JSONResponse:
    headers = {"Retry-After": "1"} if status in _COME_BACK_LATER else {}
    if status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse(error_body(status, message), status, headers)
