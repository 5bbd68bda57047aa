from typing import Any

_MAX_SAFE_INTEGER = 2**53 - 1


def json_safe(value: Any) -> Any:
    """Returns a copy of dicts, lists and tuples in which each int that JavaScript would round is a string.

    Smaller ints, such as a quantity or most counters' numbers, stay numbers.
    """
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    if isinstance(value, int) and abs(value) > _MAX_SAFE_INTEGER:
        return str(value)
    return value
