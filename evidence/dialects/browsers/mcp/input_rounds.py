"""Joins the rounds of a tool call whose server asks for input before it gives a result."""

from stillframe._core.evidence.dialects.exchanges import Exchange


class InputRounds:
    """A server answers `input_required`, and the client repeats the call with its input."""

    def __init__(self) -> None:
        self._waiting: list[Exchange] = []

    def add(self, exchange: Exchange) -> bool:
        """Add a call, which absorbs the round that it repeats. Return whether it is complete."""
        if earlier := next((other for other in self._waiting if _repeats(exchange, other)), None):
            self._waiting.remove(earlier)
            exchange.absorb(earlier)
        if exchange.error or exchange.result.get("resultType") != "input_required":
            return True
        self._waiting.append(exchange)
        return False

    def fail_waiting(self) -> list[Exchange]:
        """Give an error to each call that was never repeated, and return them."""
        failed = self._waiting
        self._waiting = []
        for exchange in failed:
            exchange.error = "the server asked for input, and the call was not repeated"
        return failed


def _repeats(exchange: Exchange, earlier: Exchange) -> bool:
    params = exchange.params
    return (
        bool(params.get("inputResponses") or "requestState" in params)
        and params.get("requestState") == earlier.result.get("requestState")
        and all(params.get(key) == earlier.params.get(key) for key in ("name", "arguments"))
    )
