"""Takes one ID, which fills the buffer, then forks. Every process prints 20 IDs."""

import copy
import os
import sys

from firn_client import Client

firn = Client(sys.argv[1:], token=os.environ["FIRN_TOKEN"], max_age=3600)
firn.next()
try:
    copy.copy(firn)
    sys.exit("a Client let itself be copied")
except TypeError:
    pass

child = os.fork()
os.write(1, "".join(f"{firn.next()}\n" for _ in range(20)).encode())
if child:
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
