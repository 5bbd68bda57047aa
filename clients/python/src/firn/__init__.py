"""Client of the Firn ID service."""

from ._client import AsyncClient, AsyncCounter, Client, Counter
from ._eras import Era, Eras
from ._errors import FirnError
from ._publicid import Keys, PublicIds

__all__ = ["AsyncClient", "AsyncCounter", "Client", "Counter", "Era", "Eras", "FirnError", "Keys", "PublicIds"]
