"""Client of the Firn ID service."""

from ._client import AsyncClient, AsyncCounter, Client, Counter
from ._eras import Era, Eras
from ._errors import FirnError
from ._fake import FakeAsyncClient, FakeClient
from ._formatted import AsyncFormatted, Formatted
from ._json import json_safe
from ._publicid import Keys, PublicIds

__all__ = [
    "AsyncClient",
    "AsyncCounter",
    "AsyncFormatted",
    "Client",
    "Counter",
    "Era",
    "Eras",
    "FakeAsyncClient",
    "FakeClient",
    "FirnError",
    "Formatted",
    "Keys",
    "PublicIds",
    "json_safe",
]
